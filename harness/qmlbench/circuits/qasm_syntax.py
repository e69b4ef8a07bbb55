"""OpenQASM text to a syntax tree, by the language's reference parser."""

import re
from typing import Any

from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from antlr4.error.Errors import ParseCancellationException
from openqasm3.parser import QASM3ParsingError, QASMNodeVisitor, qasm3Lexer, qasm3Parser  # type: ignore[attr-defined]

from qmlbench.errors import InputError


class _RaiseAtOnce(ErrorListener):
    def syntaxError(
        self, lexer: object, token: object, line: int, column: int, message: str, _: object
    ) -> None:
        raise InputError(f"Invalid OpenQASM: line {line}: {message}.")


def parse_qasm(text: str) -> Any:
    """`openqasm3.parse` takes 5 ms a gate. ANTLR's simpler mode is ten times as fast, so that goes first."""
    if not text.strip():
        raise InputError("The OpenQASM program is empty.")
    for mode in PredictionMode.SLL, PredictionMode.LL:
        lexer = qasm3Lexer(InputStream(text))
        parser = qasm3Parser(CommonTokenStream(lexer))
        lexer.removeErrorListeners()  # they print
        parser.removeErrorListeners()
        lexer.addErrorListener(_RaiseAtOnce())
        parser._errHandler, parser._interp.predictionMode = BailErrorStrategy(), mode
        try:
            return QASMNodeVisitor().visitProgram(parser.program())
        except ParseCancellationException as error:
            token = error.args[0].offendingToken
        except QASM3ParsingError as error:
            raise InputError("Invalid OpenQASM: " + re.sub(r"^L(\d+):C\d+", r"line \1", str(error))) from None
    raise InputError(f"Invalid OpenQASM: line {token.line}: unexpected {token.text!r}.")
