"""PROV-N (https://www.w3.org/TR/prov-n/), read from the tokens of `prov`'s lexer."""

import json
import re
from collections.abc import Iterator

from prov.serializers.provn_lexer import ProvNSyntaxError, Token, TokenKind, tokenize

from graphsvc.model.errors import InputError
from graphsvc.model.prov import REFERENCE, ProvBatch, Value
from graphsvc.prov.collector import collector_paused
from graphsvc.prov.dm import dictionary, terms
from graphsvc.prov.dm.reading import Builder, RecordError, Scope, time

# People leave the colons in a local part unescaped. Strings, IRIs and comments are matched only to be skipped.
_COLON_NAME = re.compile(
    r'"""(?:\\.|"(?!"")|[^"\\])*+"""|"(?:\\.|[^"\\\n])*+"?|<[^<>\s]*+>|//[^\n]*|/\*.*?(?:\*/|\Z)'
    r"""|(?<![\w.:\\-])([^\W\d][\w.-]*+:)((?:\\.|[^\s,;()\[\]{}='"<\\])*+)""",
    re.DOTALL,
)


def read(content: bytes, name: str) -> ProvBatch:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: the text is not UTF-8") from None
    builder = Builder(name, content)
    try:
        with collector_paused():
            _Reader(tokenize(_COLON_NAME.sub(_escape_colons, text)), builder).document()
    except ProvNSyntaxError as error:
        raise InputError(f"{name}, line {error.line}: malformed PROV-N: {error.message}") from None
    return builder.batch("prov-n")


def _escape_colons(match: re.Match[str]) -> str:
    return match[1] + re.sub(r"(?<!\\):", r"\\:", match[2]) if match[1] and ":" in match[2] else match[0]


class _Reader:
    def __init__(self, tokens: Iterator[Token], builder: Builder) -> None:
        self._tokens = tokens
        self._builder = builder
        self._next = self._last = next(tokens)

    def document(self) -> None:
        try:
            if not self._keyword("document"):
                raise self._expected("'document'")
            scope = self._declarations(None)
            while not self._keyword("endDocument"):
                if self._keyword("bundle"):
                    self._bundle(scope)
                else:
                    self._expression(scope, None, "endDocument")
            self._expect(TokenKind.EOF)
        except RecordError as error:
            raise ProvNSyntaxError(str(error), self._last.line, self._last.column) from None

    def _bundle(self, outer: Scope) -> None:
        name = self._take()
        scope = self._declarations(outer)
        bundle = _iri(name, scope)
        self._builder.bundles[bundle] = None
        while not self._keyword("endBundle"):
            self._expression(scope, bundle, "endBundle")

    def _declarations(self, outer: Scope | None) -> Scope:
        declared: dict[str, str] = {}
        while self._keyword("default") or self._keyword("prefix"):
            prefix = self._expect(TokenKind.NAME).text if self._last.text == "prefix" else ""
            namespace = self._expect(TokenKind.IRI).value
            if declared.setdefault(prefix, namespace) != namespace:
                raise RecordError(f"the prefix {prefix or 'default'!r} is declared with two namespaces")
        return self._builder.scope(declared, outer)

    def _expression(self, scope: Scope, bundle: str | None, closer: str) -> None:
        if self._next.kind is not TokenKind.NAME:
            raise self._expected(f"a statement or {closer!r}")
        keyword = self._take().text.removeprefix("prov:")
        shape = terms.SHAPES.get(terms.SUBTYPES.get(keyword, (keyword,))[0])
        if not shape and not self._last.value[0] and keyword not in terms.DICTIONARY_KEYWORDS:
            raise RecordError(f"expected a statement or {closer!r}, found {keyword!r}")
        self._expect(TokenKind.LPAREN)
        if keyword in terms.DICTIONARY_KEYWORDS:
            dictionary.add(self._builder, self._dictionary_relation(keyword, scope), bundle)
            return
        if not shape:
            self._skip_extension(keyword)
            return
        id, arguments, pairs = None, [self._take()], []
        if not shape.is_relation or self._accept(TokenKind.SEMICOLON):
            first = arguments.pop()
            id = None if first.kind is TokenKind.MARKER else _iri(first, scope)
            arguments = [self._take()] if shape.is_relation else []
        while self._accept(TokenKind.COMMA):
            if self._accept(TokenKind.LBRACKET):
                pairs = self._attributes(scope)
                break
            arguments.append(self._take())
        self._expect(TokenKind.RPAREN)
        if len(arguments) > len(shape.arguments):
            raise RecordError(f"{keyword} has too many arguments")
        named = zip(shape.arguments, arguments, strict=False)
        given = [(name, _argument(name, token, scope)) for name, token in named if token.kind is not TokenKind.MARKER]
        self._builder.add(keyword, id, given + pairs, bundle)

    def _dictionary_relation(self, keyword: str, scope: Scope) -> dictionary.Relation:
        id, first = None, self._take()
        if self._accept(TokenKind.SEMICOLON):
            id, first = None if first.kind is TokenKind.MARKER else _iri(first, scope), self._take()
        self._expect(TokenKind.COMMA)
        ends = [_iri(first, scope), _iri(self._take(), scope)]
        self._expect(TokenKind.COMMA)
        if keyword == dictionary.MEMBER:
            entries = [(self._literal(scope), ends.pop())]
        else:
            entries = []
            self._expect(TokenKind.LBRACE)
            while not self._accept(TokenKind.RBRACE):
                entries.append(self._entry(scope))
                if self._next.kind is not TokenKind.RBRACE:
                    self._expect(TokenKind.COMMA)
        pairs = self._attributes(scope) if self._accept(TokenKind.COMMA) and self._expect(TokenKind.LBRACKET) else []
        self._expect(TokenKind.RPAREN)
        return dictionary.Relation(keyword, id, ends, entries, pairs)

    def _entry(self, scope: Scope) -> dictionary.Entry:
        if not self._accept(TokenKind.LPAREN):
            return self._literal(scope), ""
        key = self._literal(scope)
        self._expect(TokenKind.COMMA)
        entity = _iri(self._take(), scope)
        self._expect(TokenKind.RPAREN)
        return key, entity

    def _skip_extension(self, keyword: str) -> None:
        depth = 1
        while depth:
            if self._next.kind is TokenKind.EOF:
                raise self._expected("')'")
            depth += {TokenKind.LPAREN: 1, TokenKind.RPAREN: -1}.get(self._take().kind, 0)
        self._builder.left_out[keyword] += 1

    def _attributes(self, scope: Scope) -> list[tuple[str, Value]]:
        pairs = []
        while not self._accept(TokenKind.RBRACKET):
            name = scope.attribute(_iri(self._take(), scope))
            self._expect(TokenKind.EQUALS)
            pairs.append((name, self._literal(scope)))
            if self._next.kind is not TokenKind.RBRACKET:
                self._expect(TokenKind.COMMA)
        return pairs

    def _literal(self, scope: Scope) -> Value:
        if self._accept(TokenKind.INT):
            return Value(self._last.text, terms.integer_type(self._last.text))
        if self._accept(TokenKind.QNAME_LITERAL):
            return Value(scope.join(*self._last.value), REFERENCE)
        text = self._expect(TokenKind.STRING).value
        if self._accept(TokenKind.LANGTAG):
            return scope.literal(text, None, self._last.value)
        return scope.literal(text, _iri(self._take(), scope) if self._accept(TokenKind.TYPED) else None, None)

    def _take(self) -> Token:
        self._last, self._next = self._next, next(self._tokens, self._next)
        return self._last

    def _accept(self, kind: TokenKind) -> bool:
        return self._next.kind is kind and bool(self._take())

    def _keyword(self, word: str) -> bool:
        return self._next.text == word and bool(self._take())

    def _expect(self, kind: TokenKind) -> Token:
        if self._next.kind is not kind:
            raise self._expected(repr(kind.value))
        return self._take()

    def _expected(self, what: str) -> RecordError:
        return RecordError(f"expected {what}, found {_shown(self._take())}")


def _shown(token: Token) -> str:
    return repr(token.text[:60]) if token.text else "the end of the file, so it may be cut short"


def _iri(token: Token, scope: Scope) -> str:
    if token.kind is TokenKind.NAME:
        return scope.join(*token.value)
    if token.kind is TokenKind.INT:
        return scope.join("", token.text)
    raise RecordError(f"expected a name, found {_shown(token)}")


def _argument(name: str, token: Token, scope: Scope) -> Value:
    if name not in terms.TIME_ARGUMENTS:
        return Value(_iri(token, scope), REFERENCE)
    if token.kind is not TokenKind.DATETIME:
        raise RecordError(f"expected a time such as 2024-05-17T09:30:00Z, found {_shown(token)}")
    return time(token.text)
