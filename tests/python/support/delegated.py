"""Runs models in LiteRT with Hone's delegate, and reads what the delegate says that it has taken."""

import re
from dataclasses import dataclass

from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

import hone


def delegated(content, resolver=OpResolverType.BUILTIN_REF, preserves=False, **options):
    return Interpreter(
        model_content=content,
        experimental_delegates=[load_delegate(hone.delegate_path(), {"verbose": "true", **options})],
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=preserves,
    )


@dataclass
class Report:
    # For each graph.
    partitions: list[int]
    # The operator and the reason, for each node that stays with LiteRT.
    left: list[tuple[str, str]]
    warnings: list[str]

    @property
    def operators(self):
        return [operator for operator, _ in self.left]


def report(capfd):
    """Of all that was delegated or run since the last call."""
    text = capfd.readouterr().err
    return Report(
        [int(count) for count in re.findall(r"^hone: subgraph \d+: \d+ of \d+ nodes in (\d+) partition", text, re.M)],
        re.findall(r"^hone: node \d+.* \((\w+)\) stays with LiteRT: (.*)", text, re.M),
        re.findall(r"^hone: warning: (.*)", text, re.M),
    )


WHOLE = Report([1], [], [])
