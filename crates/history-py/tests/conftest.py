"""Runs before any host is imported, so that none can start its tracing."""

import os
import threading

import pytest

pytest.register_assert_rewrite("provider")

import history_agent as ha  # noqa: E402
from provider import Provider  # noqa: E402

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false")


@pytest.fixture
def provider(monkeypatch):
    """The scripted provider, at which every SDK is pointed, with a made-up key."""
    with Provider() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["sqlite", "memory", "postgres"])
def store(request, tmp_path):
    """Each kind of store. Tests share the one in Postgres, so they use random names."""
    if request.param == "postgres":
        return ha.Store(os.environ.get("HISTORY_POSTGRES") or pytest.skip("there is no Postgres"))
    return ha.Store(tmp_path / "agent.db" if request.param == "sqlite" else ":memory:")
