"""Builds small TFLite files, and runs any on LiteRT."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int8": 9}


@dataclass
class Tensor:
    """An input, a constant, or an output, whose values then only give its type and shape."""

    values: np.ndarray
    is_constant: bool = False
    scale: tuple = ()
    zero_point: int = 0
    axis: int = 0
    is_variable: bool = False
    sparse: tuple | None = None


def const(values, dtype=None, **fields):
    array = np.asarray(values, dtype)
    return Tensor(
        array.astype(np.int32) if dtype is None and array.dtype == int else array, True, **fields
    )


def filled(cls, **fields):
    made = cls()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def store(tensor, name, buffers):
    stored = filled(
        schema.TensorT,
        name=name,
        shape=list(tensor.values.shape),
        type=TYPES[tensor.values.dtype.name],
        isVariable=tensor.is_variable,
    )
    if tensor.is_constant:
        data, stored.sparsity = tensor.sparse or (tensor.values, None)
        stored.buffer = len(buffers)
        buffers.append(filled(schema.BufferT, data=np.frombuffer(data.tobytes(), np.uint8)))
    if tensor.scale:
        stored.quantization = filled(
            schema.QuantizationParametersT,
            scale=list(tensor.scale),
            zeroPoint=[tensor.zero_point] * len(tensor.scale),
            quantizedDimension=tensor.axis,
        )
    return stored


def single_operator(name, inputs, outputs, options=None, **fields):
    """The file, and the arrays to feed it. `options` names a table, or holds custom bytes."""
    tensors = [x if isinstance(x, Tensor) or x is None else Tensor(x) for x in [*inputs, *outputs]]
    present = [x for x in tensors if x is not None]
    counter = iter(range(len(present)))
    numbers = [-1 if x is None else next(counter) for x in tensors]
    operator = filled(
        schema.OperatorT, inputs=numbers[: len(inputs)], outputs=numbers[len(inputs) :]
    )
    number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    code = filled(schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=min(number, 127))
    code.version = 2 if name == "BROADCAST_TO" else 1
    if number == schema.BuiltinOperator.CUSTOM:
        code.customCode, operator.customOptions = name, list(options or b"")
    elif options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
        operator.builtinOptions = filled(getattr(schema, f"{options}OptionsT"), **fields)
    fed = [
        i
        for i in operator.inputs
        if i >= 0 and not (present[i].is_constant or present[i].is_variable)
    ]
    buffers = [schema.BufferT()]
    graph = filled(
        schema.SubGraphT,
        tensors=[store(x, f"t{i}", buffers) for i, x in enumerate(present)],
        inputs=fed,
        outputs=operator.outputs,
        operators=[operator],
    )
    model = filled(
        schema.ModelT, version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), [present[i].values for i in fed]


class LiteRt:
    """LiteRT's own kernels, unless the model needs the default delegate for a custom operator."""

    def __init__(self, contents, keeps_tensors=False):
        resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        if b"Convolution2DTransposeBias" in contents:
            resolver = OpResolverType.AUTO
        self.interpreter = Interpreter(
            model_content=contents,
            experimental_op_resolver_type=resolver,
            experimental_preserve_all_tensors=keeps_tensors,
        )
        self.interpreter.allocate_tensors()
        self.inputs = self.interpreter.get_input_details()
        self.outputs = self.interpreter.get_output_details()

    def run(self, arrays):
        for details, array in zip(self.inputs, arrays, strict=True):
            self.interpreter.set_tensor(details["index"], array)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(details["index"]) for details in self.outputs]
