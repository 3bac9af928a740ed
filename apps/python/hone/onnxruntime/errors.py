"""ONNX Runtime's exceptions, which have no base but Exception."""


class Fail(Exception):
    pass


class InvalidArgument(Exception):
    pass


class InvalidGraph(Exception):
    pass


class InvalidProtobuf(Exception):
    pass


class NoSuchFile(Exception):
    pass


class NotImplemented(Exception):
    pass


class RuntimeException(Exception):
    pass


ALL = (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile, NotImplemented, RuntimeException)
