"""Prints the allocator for this jaxlib, without importing it. An older jaxlib rejects "address",
and JAX's CI used "platform" for those versions."""

import importlib.util
import json
import re
from pathlib import Path

spec = importlib.util.find_spec("jaxlib")
clients = [Path(each, "xla_client.py") for each in spec and spec.submodule_search_locations or []]
text = "".join(client.read_text("utf-8") for client in clients if client.is_file())
is_old = "cuda_async" in text and not re.search("[\"']address[\"']", text)
print(json.dumps({"allocator": "platform" if is_old else "address"}))
