// The whole runtime API. Importing .onnx, .tflite and .json files is in <ocellus/import.h>.
#pragma once

#include <ocellus/custom_operator.h>
#include <ocellus/device.h>
#include <ocellus/error.h>
#include <ocellus/log.h>
#include <ocellus/model.h>
#include <ocellus/quantise.h>
#include <ocellus/self_test.h>
#include <ocellus/session.h>
#include <ocellus/tensor.h>
#include <ocellus/verify.h>
#include <ocellus/version.h>
