"""Writes TensorFlow's GraphDefs, SavedModels and checkpoints, so that no test needs TensorFlow."""

import struct
from dataclasses import dataclass

import numpy as np

TYPES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "object": 7, "int64": 9, "bool": 10, "float16": 19}


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """An integer, a float, a text, a message, or a list of those."""
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def entries(number, mapping):
    return field(number, [field(1, key) + field(2, value) for key, value in mapping.items()])


def shape_message(shape):
    return field(3, 1) if shape is None else field(2, [field(1, -1 if size is None else size) for size in shape])


def type_number(dtype):
    return TYPES[np.dtype(dtype).name]


@dataclass
class Raw:
    """An attribute that is already a message."""

    message: bytes


def attribute(value):
    if isinstance(value, Raw):
        return value.message
    if isinstance(value, np.ndarray):
        content = field(8, value.ravel().tolist()) if value.dtype == object else field(4, value.tobytes())
        return field(8, field(1, type_number(value.dtype)) + field(2, shape_message(value.shape)) + content)
    if isinstance(value, type):
        return field(6, type_number(value))
    if isinstance(value, Graph):
        return field(10, field(1, value.name))
    if isinstance(value, list):
        return field(1, field(9, [field(1, f.name) for f in value]) if isinstance(value[0], Graph) else field(3, value))
    return field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


class Graph:
    """A GraphDef, or one of its functions. Edges are their names."""

    def __init__(self, name=None):
        self.name, self.nodes, self.library = name, [], []

    def op(self, operator, *inputs, name=None, **attributes):
        """Inputs that are not names become constants. Returns the first output."""
        inputs = [edge if isinstance(edge, str) else self.constant(edge) for edge in inputs]
        name = name or f"{operator}_{len(self.nodes)}"
        encoded = {key: attribute(value) for key, value in attributes.items()}
        self.nodes.append(field(1, name) + field(2, operator) + field(3, inputs) + entries(5, encoded))
        return f"{name}:output:0" if self.name else name

    def constant(self, values, name=None):
        if not isinstance(values, np.ndarray | np.generic):
            values = np.asarray(values)
            values = values.astype({"f": np.float32, "i": np.int32, "U": object}.get(values.dtype.kind, values.dtype))
        return self.op("Const", name=name, value=np.asarray(values))

    def input(self, name, shape, dtype=np.float32):
        return self.op("Placeholder", name=name, dtype=dtype, shape=Raw(field(7, shape_message(shape))))

    def function(self, arguments, build, name=None):
        """`build(function, *arguments)` returns the results."""
        function = Graph(name or f"function_{len(self.library)}")
        self.library.append(b"")
        place = len(self.library) - 1
        results = {f"result{index}": edge for index, edge in enumerate(build(function, *arguments))}
        signature = field(1, function.name) + field(2, [field(1, name) for name in arguments])
        signature += field(3, [field(1, name) for name in results])
        self.library[place] = field(1, signature) + field(3, function.nodes) + entries(4, results)
        return function

    def finish(self):
        return field(1, self.nodes) + field(2, field(1, self.library))


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def table(records):
    """LevelDB's format, with a block for each record."""
    content = bytearray()

    def add_block(pairs):
        block = b"".join(varint(0) + varint(len(key)) + varint(len(value)) + key + value for key, value in pairs)
        block += struct.pack("<II", 0, 1)
        handle = varint(len(content)) + varint(len(block))
        content.extend(block + b"\0" + checksum(block + b"\0"))
        return handle

    index = [(key, add_block([(key, value)])) for key, value in sorted(records.items())]
    footer = add_block([]) + add_block(index)
    return bytes(content) + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def write_checkpoint(folder, arrays):
    """Each array gets a shard. A list of matrices is one variable, stored in slices of its columns."""
    records, shards = {}, []

    def describe(array):
        return field(1, type_number(array.dtype)) + field(2, shape_message(array.shape))

    def store(key, array):
        data = array.tobytes()
        place = field(3, len(shards)) + field(4, 1) + field(5, len(data)) + varint(6 << 3 | 5) + checksum(data)
        records[key] = describe(array) + place
        shards.append(b"?" + data)

    for key, array in arrays.items():
        if not isinstance(array, list):
            store(key.encode(), array)
            continue
        records[key.encode()], start = describe(np.hstack(array)), 0
        for part in array:
            columns = part.shape[1]
            records[key.encode()] += field(7, field(1, [b"", field(1, start) + field(2, columns)]))
            store(b"\0" + key.encode() + b"\0\1\1\2\x80\x7f" + bytes([128 + start, 128 + columns]), part)
            start += columns
    folder.mkdir(parents=True)
    (folder / "variables.index").write_bytes(table({b"": field(1, len(shards)), **records}))
    for number, shard in enumerate(shards):
        (folder / f"variables.data-{number:05}-of-{len(shards):05}").write_bytes(shard)


def write_saved_model(folder, graph, signatures, restore):
    """A signature is its inputs, as {name: (edge, shape, type)}, and its outputs, as {name: edge}."""

    def encode(inputs, outputs):
        described = {
            name: field(1, f"{edge}:0") + field(2, type_number(dtype)) + field(3, shape_message(shape))
            for name, (edge, shape, dtype) in inputs.items()
        }
        return entries(1, described) + entries(2, {name: field(1, edge) for name, edge in outputs.items()})

    meta = field(1, field(4, "serve")) + field(2, graph.finish()) + field(3, field(3, restore))
    meta += entries(5, {key: encode(*signature) for key, signature in signatures.items()})
    (folder / "saved_model.pb").write_bytes(field(1, 1) + field(2, meta))
    return folder
