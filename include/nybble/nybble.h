#pragma once

// Everything in nybble::nybble. Language models are in nybble/model.h.

#include "nybble/autodiff.h"
#include "nybble/io.h"
#include "nybble/ops/attention.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/in_place.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "nybble/ops/reduce.h"
#include "nybble/ops/shape.h"
#include "nybble/quantize.h"
#include "nybble/random.h"
#include "nybble/tensor.h"
#include "nybble/version.h"
