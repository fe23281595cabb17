#!/bin/sh
# Runs libFuzzer on the pipeline decoder, starting from random pipelines, and on the Target parser.
# Usage: fuzz_decoders.sh PYTHON MINUTES
set -eu
folder=build/decoders
mkdir -p $folder/pipeline $folder/target
"$1" -m fuzz.corpus $folder/pipeline $folder/target
clang -std=gnu11 -O1 -g -Icsrc -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    fuzz/decoders.c $(find csrc/os csrc/base csrc/runtime csrc/ir csrc/arith csrc/lang csrc/lower -name '*.c') \
    -lm -o $folder/fuzzer
for decoder in target pipeline; do
    seconds=$(($2 * 54))
    [ $decoder = pipeline ] || seconds=$(($2 * 6))
    DECODER=$decoder $folder/fuzzer -max_total_time=$seconds -timeout=30 -verbosity=0 \
        -print_funcs=0 -print_final_stats=1 -artifact_prefix=$folder/ $folder/$decoder
done
