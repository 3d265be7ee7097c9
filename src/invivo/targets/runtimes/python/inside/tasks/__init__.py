"""Reads asyncio's tasks and gevent's greenlets. It is imported only into a program with either."""
