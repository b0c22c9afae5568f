"""Builds small TFLite files, and runs any on LiteRT."""

from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from helpers import in_pairs

TYPES = {name.lower(): code for name, code in vars(schema.TensorType).items() if name.isupper()}


@dataclass(eq=False)
class Tensor:
    """An input, a constant, or an output, whose values then only give its type and shape."""

    values: np.ndarray
    is_constant: bool = False
    scale: tuple = ()
    zero_point: int = 0
    axis: int = 0
    is_variable: bool = False
    sparse: tuple | None = None
    is_handle: bool = False
    name: str = ""
    has_nibbles: bool = False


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
        name=tensor.name or name,
        shape=list(tensor.values.shape),
        type=TYPES["resource" if tensor.is_handle else tensor.values.dtype.name],
        isVariable=tensor.is_variable,
    )
    if tensor.is_constant:
        data, stored.sparsity = tensor.sparse or (tensor.values, None)
        if tensor.has_nibbles:
            data, stored.type = in_pairs(data), TYPES["int4"]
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


@dataclass
class Operator:
    """`options` names a table, or holds custom bytes."""

    name: str
    inputs: list
    outputs: list
    options: str | bytes | None = None
    fields: dict = field(default_factory=dict)
    intermediates: tuple = ()


@dataclass
class Subgraph:
    inputs: list
    outputs: list
    operators: list


def store_subgraph(graph, model):
    tensors = []

    def numbers(listed):
        tensors.extend(dict.fromkeys(x for x in listed if x is not None and x not in tensors))
        return [-1 if x is None else tensors.index(x) for x in listed]

    operators = []
    for each in graph.operators:
        operator = filled(
            schema.OperatorT,
            opcodeIndex=len(model.operatorCodes),
            inputs=numbers(each.inputs),
            outputs=numbers(each.outputs),
            intermediates=numbers(each.intermediates),
        )
        number = getattr(schema.BuiltinOperator, each.name, schema.BuiltinOperator.CUSTOM)
        code = filled(
            schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=min(number, 127)
        )
        code.version = 2 if each.name == "BROADCAST_TO" else 1
        if number == schema.BuiltinOperator.CUSTOM:
            code.customCode, operator.customOptions = each.name, list(each.options or b"")
        elif each.options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{each.options}Options")
            operator.builtinOptions = filled(
                getattr(schema, f"{each.options}OptionsT"), **each.fields
            )
        model.operatorCodes.append(code)
        operators.append(operator)
    stored = filled(
        schema.SubGraphT,
        inputs=numbers(graph.inputs),
        outputs=numbers(graph.outputs),
        operators=operators,
    )
    stored.tensors = [store(x, f"t{i}", model.buffers) for i, x in enumerate(tensors)]
    return stored


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def file_of(*subgraphs, signatures=None):
    """`signatures` has for each key the subgraph's number, and its inputs' and outputs' names."""
    model = filled(
        schema.ModelT, version=3, operatorCodes=[], buffers=[schema.BufferT()], signatureDefs=[]
    )
    model.subgraphs = [store_subgraph(graph, model) for graph in subgraphs]
    for key, (number, *names) in (signatures or {}).items():
        graph = model.subgraphs[number]
        inputs, outputs = (
            [filled(schema.TensorMapT, name=n, tensorIndex=i) for n, i in zip(*side, strict=True)]
            for side in zip(names, (graph.inputs, graph.outputs), strict=True)
        )
        model.signatureDefs.append(
            filled(
                schema.SignatureDefT,
                signatureKey=key,
                subgraphIndex=number,
                inputs=inputs,
                outputs=outputs,
            )
        )
    return pack(model)


def single_operator(name, inputs, outputs, options=None, intermediates=(), **fields):
    """The file, and the arrays to feed it. Arrays stand for plain tensors."""
    inputs, outputs = (
        [x if x is None else replace(x) if isinstance(x, Tensor) else Tensor(x) for x in side]
        for side in (inputs, outputs)
    )
    fed = [x for x in inputs if x is not None and not (x.is_constant or x.is_variable)]
    operator = Operator(name, inputs, outputs, options, fields, intermediates)
    return file_of(Subgraph(fed, outputs, [operator])), [x.values for x in fed]


class LiteRt:
    """LiteRT's own kernels, unless the model needs the default delegate for a custom operator."""

    def __init__(self, contents, keeps_tensors=False, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
        resolver = OpResolverType[kernels]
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
