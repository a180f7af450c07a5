#pragma once

// Everything in nybble::nybble. Language models are in nybble/model.h.

#include "nybble/io.h"
#include "nybble/ops/attention.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "nybble/ops/shape.h"
#include "nybble/quantize.h"
#include "nybble/tensor.h"
#include "nybble/version.h"
