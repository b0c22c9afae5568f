// The whole runtime API. Importing .onnx and .json files is in <ocellus/import.h>.
#pragma once

#include <ocellus/device.h>
#include <ocellus/error.h>
#include <ocellus/model.h>
#include <ocellus/session.h>
#include <ocellus/tensor.h>
