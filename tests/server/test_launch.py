"""What the server starts with, and what it refuses to."""

import socket
import subprocess

import pytest

from epitomize import InvalidInputError
from epitomize_server import Config
from epitomize_server.launch import launch
from tests.server.helpers import Stream, drifting, library_summary
from tests.servers import Redis, Server, free_port


def refusal_to_start(**options):
    def stop(url):
        raise InvalidInputError("it started")

    with pytest.raises(InvalidInputError) as refusal:
        launch(Config(**{"port": 0} | options), stop)
    return str(refusal.value)


@pytest.fixture(autouse=True)
def _keep_the_logging(monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda config: None)


def test_unsafe_or_mistaken_options_are_refused(tmp_path):
    store = f"sqlite:///{tmp_path / 'store.db'}"
    assert "EPITOMIZE_API_KEY" in refusal_to_start(host="0.0.0.0", store=store)
    assert "EPITOMIZE_API_KEY" in refusal_to_start(host="", api_key="", store=store)
    assert "needs an API key" in refusal_to_start(read_key="r", store=store)
    assert "sqlite:///" in refusal_to_start(store="sqlite:///:memory:")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal_to_start(port=taken.getsockname()[1], store=store)


def test_a_mistaken_redis_url_is_refused_without_quoting_its_password(tmp_path):
    with Redis(tmp_path, password="right") as redis:
        wrong = redis.url.replace("right", "wrong-secret")
        for url, cause in (
            (wrong, "Authentication"),
            (wrong.replace("redis", "http", 1), "redis://"),
            (wrong.replace("-secret", "-secret/"), "percent-encode"),
            (wrong + "?ssl_ca_certs=ca.pem", "rediss://"),
        ):
            message = refusal_to_start(store=url)
            assert cause in message
            assert "secret" not in message


def test_an_option_that_a_cluster_lacks_is_refused(cluster):
    assert "does not apply" in refusal_to_start(store=cluster[0].url + "?retry_on_timeout=true")


def test_a_redis_that_can_lose_data_is_refused_unless_allowed(tmp_path, caplog):
    with Redis(tmp_path, "--appendfsync", "everysec", "--maxmemory-policy", "allkeys-lru") as redis:
        message = refusal_to_start(store=redis.url)
        assert "appendfsync is everysec" in message
        assert "maxmemory-policy is allkeys-lru" in message
        assert refusal_to_start(store=redis.url, allow_lossy_store=True) == "it started"
        redis.client.execute_command("ACL", "SETUSER", "default", "-config")
        assert refusal_to_start(store=redis.url) == "it started"
        assert "hides its settings" in caplog.text


def test_redis_over_tls_needs_a_certificate_that_is_trusted(tmp_path, name):
    certificate, key, port = tmp_path / "redis.pem", tmp_path / "redis.key", free_port()
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=redis -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = "--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"
    url = f"rediss://127.0.0.1:{port}"
    with Redis(tmp_path / "redis", *tls) as redis:
        assert "self-signed certificate" in refusal_to_start(store=url)
        assert "No such file" in refusal_to_start(store=f"{url}?ssl_ca_certs={tmp_path}/absent.pem")
        with Server(tmp_path, f"{url}?ssl_ca_certs={certificate}") as server:
            rows, stream = drifting(300, 200), Stream(server, name)
            stream.add(rows)
            assert stream.summary() == library_summary(rows)
            redis.kill()
            # The cause can name a host, and this route needs no key.
            assert server.http.get("/readyz").json()["error"].keys() == {"code", "message"}
