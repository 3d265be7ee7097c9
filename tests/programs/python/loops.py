"""Programs that are busy for ever, each in its own way. The argument names one."""

import asyncio
import itertools
import re
import sys
import threading
import time

WORD = re.compile(r"\w+ ?")
KEYWORDS = ["if", "else", "while", "for", "return"]


class Lexer:
    def __init__(self, text):
        self.text, self.pos = text, 0

    def at_end(self):
        return self.pos >= len(self.text)

    def scan(self):
        while self.pos < len(self.text):  # SCAN
            for word in KEYWORDS:
                if self.text.startswith(word, self.pos):
                    self.pos += len(word)


def fields():
    Lexer("ifelse?for").scan()


def matching():
    text, pos = "one two ? three", 0
    while pos < len(text):  # MATCH
        if found := WORD.match(text, pos):
            pos = found.end()


def regex():
    pattern, done = re.compile("(a+)+$"), False
    while not done:
        done = pattern.match("a" * 60 + "b")  # REGEX


def deadline():
    end = time.time() + 100
    while time.time() < end:  # DEADLINE
        pass


def cycle():
    after, node = {"a": "b", "b": "c", "c": "a"}, "a"
    while node is not None:  # CYCLE
        node = after[node]


def joined():
    worker = threading.Thread(target=fields, name="lexer")
    worker.start()
    worker.join()


async def blocking():
    fields()


async def yielding():
    left = 3
    while left > 0:  # noqa: ASYNC110  # YIELD
        await asyncio.sleep(0)


async def serving():
    async def get(n):
        return sum(range(n % 900))

    async def put(n):
        return sorted(range(n % 900))

    loop, numbers = asyncio.get_running_loop(), itertools.count()

    def arrive():
        n = next(numbers)
        loop.create_task((get, put)[n % 2](n)).add_done_callback(lambda _: arrive())

    arrive()
    await asyncio.Event().wait()


async def in_a_task(work):
    await asyncio.create_task(work(), name="work")


print("ready", flush=True)
if sys.argv[1] == "module":
    low, high = 0, 10
    while low < high:  # MODULE
        middle = (low + high) // 2
        low, high = (middle, high) if middle < 6 else (low, middle)
elif sys.argv[1] in ("blocking", "yielding", "serving"):
    asyncio.run(in_a_task(globals()[sys.argv[1]]))
else:
    globals()[sys.argv[1]]()
