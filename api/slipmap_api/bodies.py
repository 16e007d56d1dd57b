"""Read uploads as they arrive, in constant memory. Call these from a route's own thread."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import anyio
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from slipmap.service.store import CHUNK_BYTES
from slipmap.service.uploads import Tray
from slipmap_api.guard import MAX_JSON_BYTES
from slipmap_core.errors import InputError

FILE_SCHEMA = {"type": "string", "format": "binary"}
MOST_PARTS = 1000
_SILENCE_SECONDS = 60


def body_chunks(request: Request) -> Iterator[bytes]:
    stream = request.stream()

    async def gather() -> bytes:
        """Collect small pieces, since each trip between the threads costs more than one."""
        pieces, size = [], 0
        while size < CHUNK_BYTES:
            with anyio.move_on_after(_SILENCE_SECONDS) as waiting:
                piece = await anext(stream, b"")
            if waiting.cancelled_caught:
                raise HTTPException(408, f"nothing came for {_SILENCE_SECONDS} s; send it again")
            if not piece:
                break
            pieces.append(piece)
            size += len(piece)
        return b"".join(pieces)

    return iter(lambda: anyio.from_thread.run(gather), b"")


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@dataclass(frozen=True)
class Form:
    trays: dict[str, Tray] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)


def read_form(
    request: Request, folder: Path, file_fields: Collection[str], text_fields: Collection[str] = ()
) -> Form:
    """Read a multipart form, with the files of each field in a tray of their own under `folder`."""
    boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
    if not is_form(request) or not boundary:
        raise InputError("the request is not a form; send multipart/form-data, as `curl -F` does")
    with ExitStack() as open_part:
        reader = _FormReader(folder, file_fields, text_fields, open_part)
        try:
            parser = MultipartParser(boundary, reader.callbacks())
            for chunk in body_chunks(request):
                parser.write(chunk)
        except (FormParserError, UnicodeDecodeError) as error:
            raise InputError(
                f"the form is malformed ({error}); send it as `curl -F` does"
            ) from None
    if not reader.is_complete:
        raise InputError("the form ends before its last boundary; send it again")
    return reader.form


@dataclass
class _FormReader:
    folder: Path
    file_fields: Collection[str]
    text_fields: Collection[str]
    open_part: ExitStack
    form: Form = field(default_factory=Form)
    is_complete: bool = False
    _headers: bytearray = field(default_factory=bytearray)
    _append: Callable[[bytes], object] = len
    _parts: int = 0
    _text_bytes: int = 0

    def callbacks(self) -> Any:
        def add_to_headers(data: bytes, start: int, end: int) -> None:
            self._headers += data[start:end]

        return {
            "on_part_begin": self._headers.clear,
            "on_header_field": add_to_headers,
            "on_header_value": add_to_headers,
            "on_header_end": lambda: self._headers.extend(b"\n"),
            "on_headers_finished": self._begin_part,
            "on_part_data": lambda data, start, end: self._append(data[start:end]),
            "on_part_end": self.open_part.close,
            "on_end": lambda: setattr(self, "is_complete", True),
        }

    def _begin_part(self) -> None:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise InputError(f"the form has over {MOST_PARTS} parts; upload the layers one by one")
        lines = bytes(self._headers).split(b"\n")
        disposition = next((h for h in lines if h.lower().startswith(b"content-disposition")), b"")
        options = parse_options_header(disposition)[1]
        name, filename = options.get(b"name", b"").decode(), options.get(b"filename", b"").decode()
        if name in self.text_fields:
            self._append = self._receive_text(name)
        elif name not in self.file_fields:
            known = ", ".join([*self.file_fields, *self.text_fields])
            raise InputError(f"the form has no field {name!r}; its fields are {known}")
        elif filename:
            tray = self.form.trays.setdefault(name, Tray(self.folder / name))
            self._append = self.open_part.enter_context(tray.receive(filename))
        else:  # A browser sends an empty part for a file that was not chosen.
            self._append = lambda data: data and _refuse_text(name)

    def _receive_text(self, name: str) -> Callable[[bytes], None]:
        text = bytearray()

        def append(data: bytes) -> None:
            self._text_bytes += len(data)
            if self._text_bytes > MAX_JSON_BYTES:
                raise HTTPException(413, f"'{name}' passes {MAX_JSON_BYTES / 1e6:g} MB; send less")
            text.extend(data)

        def finish(failure: object, *_: object) -> None:
            if text and not failure:
                self.form.texts.setdefault(name, []).append(text.decode("utf-8-sig"))

        self.open_part.push(finish)
        return append


def _refuse_text(name: str) -> NoReturn:
    raise InputError(f"the field '{name}' takes a file, not text; send it as `-F {name}=@FILE`")
