// What a kernel has and plain C lacks: atomic functions, reports to the host, and images.
#pragma once

#include "c_text/writer.h"

// effects.c

void write_device_store(Writer *writer, const Stmt *stmt);
void write_device_report(Writer *writer, Expr report);

// images.c

// One parameter, or two if it has a sampler.
const char *image_parameters(Expr image, const char *name);
const char *access_image(Writer *writer, Expr e);
// What a program needs before its kernels, if any of them use images.
const char *image_preamble(const HlcModule *module);
