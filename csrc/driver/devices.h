// What a host language needs in order to manage devices, and to set up the simulator.
#pragma once

#include "device/device.h"
#include "interp/simulation.h"
