"""Which pages and host names may use the server, directly and through nginx."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from serving import SAMPLE, SENTENCE, serve
from wire import TOY_EMBEDDER, exchange

TEXT_ONLY = ("--embedding-model", str(TOY_EMBEDDER))
NGINX = """
daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder};
    fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {url}; {setting} }} }}
}}
"""
EMBED = """([url, headers]) => fetch(url, { method: "POST", body: '{"input": "a"}', headers })
    .then((reply) => reply.status, () => "blocked")"""


def embed(server, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return exchange(server.url, "/v1/embeddings", {"input": "a"}, headers)


def named(url, name):
    """Return the address by a name that the browser resolves to this machine."""
    return f"http://{name}:{urlparse(url).port}"


@contextmanager
def nginx(folder, server, setting):
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or pytest.skip("no nginx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = folder / "nginx.conf"
    settings.write_text(NGINX.format(folder=folder, port=port, url=server.url, setting=setting))
    with subprocess.Popen([program, "-e", "stderr", "-c", settings]) as process:
        try:
            while True:
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def plain():
    with serve("--http", "127.0.0.1:0", *TEXT_ONLY) as server:
        yield server


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(host, 200) for host in ["localhost:1", "LOCALHOST.", "[::1]:80", "10.0.0.7", "latimer"]],
        ("host.docker.internal:8000", 200),
        *[(host, 403) for host in ["a.example", "localhost.a.example", "127.0.0.1.a.example:80"]],
    ],
)
def test_on_loopback_a_public_name_is_refused(plain, host, status):
    got, _, text = embed(plain, Host=host)
    assert got == status and (status == 200 or "--allow-host" in text)
    assert exchange(plain.url, "/v1/models", headers={"Host": host})[0] == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://box:8000", "Host": "box:8000"}, 200),
        ({"Origin": "https://front.example", "Sec_Fetch_Site": "same-origin"}, 200),
        ({"Origin": "http://a.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://box:3000", "Host": "box:8000"}, 403),
        ({"Origin": "http://localhost:3000", "Sec_Fetch_Site": "same-site"}, 403),
    ],
)
def test_only_its_own_origin_is_served(plain, headers, status):
    got, reply, text = embed(plain, **headers)
    assert got == status and (status == 200 or "--allow-origin" in text)
    assert "access-control-allow-origin" not in reply


def test_on_an_open_address_programs_may_use_any_name_but_pages_may_not():
    with serve("--http", "0.0.0.0:0", *TEXT_ONLY, "--allow-host", "Known.example:80") as server:
        server.url = named(server.url, "127.0.0.1")
        assert embed(server, Host="a.example")[0] == 200
        assert embed(server, Host="a.example", Origin="http://a.example")[0] == 403
        assert embed(server, Host="known.example", Origin="http://known.example")[0] == 200


def test_a_key_passes_any_host_but_no_other_origin():
    with serve("--http", "127.0.0.1:0", *TEXT_ONLY, "--api-key", "k") as server:
        assert embed(server, Host="a.example")[0] == 401
        assert embed(server, Host="a.example", Authorization="Bearer k")[0] == 200
        # A proxy may add the key to whatever it is sent.
        assert embed(server, Origin="http://a.example", Authorization="Bearer k")[0] == 403


def test_a_browser_reaches_it_from_the_allowed_origin_alone(plain, page):
    allowed, other = (named(plain.url, name) for name in ["app.example", "other.example"])
    flags = ("--allow-origin", f"https://x.example,{allowed.upper()}/", "--api-key", "k")
    with serve("--http", "127.0.0.1:0", *TEXT_ONLY, *flags) as server:
        url = f"{named(server.url, 'api.example')}/v1/embeddings"
        key = {"Authorization": "Bearer k"}
        page.goto(f"{allowed}/health")
        assert [page.evaluate(EMBED, [url, headers]) for headers in [key, {}]] == [200, 401]
        page.goto(f"{other}/health")
        for headers in [key, {"X-Requested-With": "fetch"}, {}]:
            assert page.evaluate(EMBED, [url, headers]) == "blocked"
        metrics = exchange(server.url, "/metrics", headers=key)[2]
        for status in [200, 401, 403]:
            assert f'route="/v1/embeddings",status="{status}"}} 1\n' in metrics


@pytest.mark.parametrize(
    ("setting", "flags"),
    [
        ("", ()),
        ("proxy_set_header Host $host;", ("--allow-host", "speech.example")),
        ("proxy_set_header Host $http_host;", ("--api-key", "k")),
    ],
    ids=["default", "host", "key"],
)
def test_the_page_and_the_api_work_through_nginx(tmp_path, page, setting, flags):
    with (
        serve("--http", "127.0.0.1:0", "--model", "tiny", *flags) as server,
        nginx(tmp_path, server, setting) as url,
    ):
        headers = {"Host": "speech.example", "Authorization": "Bearer k"}
        assert exchange(url, "/v1/models", headers=headers)[0] == 200
        foreign = headers | {"Origin": "http://other.example"}
        assert exchange(url, "/v1/audio/transcriptions", b"-", foreign)[0] == 403

        page.goto(named(url, "speech.example"))
        page.set_input_files("#file", SAMPLE)
        if "--api-key" in flags:
            page.get_by_label("API key").fill("k")
            page.keyboard.press("Enter")
        expect(page.locator("#lines span")).to_have_text(SENTENCE)


def test_a_proxys_public_name_is_refused_with_the_flag_that_allows_it(tmp_path, plain):
    with nginx(tmp_path, plain, "proxy_set_header Host $host;") as url:
        status, _, text = exchange(url, "/", headers={"Host": "speech.example"})
    assert status == 403 and "speech.example" in text and "--allow-host" in text


def test_with_a_key_wyoming_listens_only_where_it_is_asked_to_and_says_that_it_is_open():
    keyed = ("--http", "127.0.0.1:0", "--model", "tiny", "--api-key", "k")
    with serve(*keyed, "--default-uri", "tcp://127.0.0.1:0") as server:
        assert not server.uri and "Wyoming is off" in "".join(server.log)
    with serve(*keyed, "--uri", "tcp://127.0.0.1:0") as server:
        assert "Wyoming is open to anyone" in "".join(server.log)


def test_a_star_allows_any_host_and_origin():
    with serve("--http", "127.0.0.1:0", *TEXT_ONLY, "--allow-host=*", "--allow-origin=*") as server:
        status, headers, _ = embed(server, Host="a.example", Origin="http://b.example")
    assert (status, headers["access-control-allow-origin"]) == (200, "http://b.example")
