"""A strict language server that calls each line with `bad` an error, late and without versions.

With the argument `on-save`, it checks only at a save, and cancels its first try.
"""

import json
import os
import sys
import threading
import time

texts, writing, is_initialized = {}, threading.Lock(), False


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    with writing:
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()


def check(uri, text):
    if "die" in text:
        print("cannot go on", file=sys.stderr, flush=True)
        os._exit(1)
    time.sleep(3 if "slow" in text else 0.05)
    starts = [{"line": n, "character": 0} for n, x in enumerate(text.splitlines()) if "bad" in x]
    found = [{"range": {"start": x, "end": x}, "message": "a bad\nline"} for x in starts]
    send(method="textDocument/publishDiagnostics", params={"uri": uri, "diagnostics": found})


def progress(kind):
    send(method="$/progress", params={"token": "lint", "value": {"kind": kind, "title": "lint"}})


def check_after_a_cancelled_try(uri, text):
    progress("begin")
    progress("end")
    time.sleep(0.2)
    progress("begin")
    check(uri, text)
    progress("end")


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, document = message["method"], message["params"].get("textDocument", {})
    assert is_initialized or method in ("initialize", "initialized")
    if method == "initialize":
        send(id=message["id"], result={"capabilities": {"textDocumentSync": 1}})
    elif method == "initialized":
        is_initialized = True
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "no such method"})
    elif method == "textDocument/didClose":
        del texts[document["uri"]]
        send(method="textDocument/publishDiagnostics", params={**document, "diagnostics": []})
    elif method in ("textDocument/didOpen", "textDocument/didChange"):
        assert (document["uri"] in texts) == method.endswith("Change")
        (new,) = message["params"].get("contentChanges", [document])
        texts[document["uri"]] = new["text"]
        if "on-save" not in sys.argv:
            threading.Thread(target=check, args=(document["uri"], new["text"]), daemon=True).start()
    elif method == "textDocument/didSave":
        saved = document["uri"], texts[document["uri"]]
        threading.Thread(target=check_after_a_cancelled_try, args=saved, daemon=True).start()
