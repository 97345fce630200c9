"""The address guard, behind the stubbed resolver and connect of conftest.py."""

import shutil
import ssl
import subprocess

import pytest

from knowledge.urls import typed_url
from managed.web import download
from managed.web.errors import PageError
from managed.web.fetcher import Fetcher

PRIVATE = [
    *("127.0.0.1", "127.8.8.8", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7"),
    *("100.64.0.1", "192.0.0.99", "198.18.0.1", "224.0.0.1", "255.255.255.255", "::1", "::"),
    *("fe80::1", "fd00::1", "fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1"),
    *("64:ff9b::10.0.0.1", "2002:a00:1::"),
]


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_never_dialled(web, address):
    web.page("/")
    web.names = {"inside.test": [address], "both.test": ["93.184.216.34", address]}
    for host in ("inside.test", "both.test", f"[{address}]" if ":" in address else address):
        with pytest.raises(PageError, match="private address"):
            Fetcher(["http://named.test/"], 0).fetch(typed_url(f"http://{host}/"))
    assert web.dialled == []


@pytest.mark.parametrize("host", ["2130706433", "0x7f000001", "127.1", "0"])
def test_other_spellings_of_loopback_are_refused(web, host):
    with pytest.raises(PageError, match="private address"):
        Fetcher(delay=0).fetch(f"http://{host}/")
    assert web.dialled == []


@pytest.mark.parametrize("path", ["/page", "/robots.txt"])
def test_a_redirect_is_checked_too(web, path):
    web.page("/page")
    web.redirect(f"site.test{path}", "http://10.0.0.1/page")
    with pytest.raises(PageError, match="private address"):
        Fetcher(["http://site.test/"], 0).fetch("http://site.test/page")
    assert set(web.dialled) == {("93.184.216.34", 80)}


def test_it_connects_to_the_address_that_it_checked(web):
    """The name turns private after one answer each for robots.txt and the page."""
    answers = iter([["93.184.216.1"], ["93.184.216.2"]])
    web.names["turning.test"] = lambda: next(answers, ["10.0.0.1"])
    web.page("/", "hello")
    fetcher = Fetcher(delay=0)
    assert fetcher.fetch("http://turning.test/").text == "hello"
    with pytest.raises(PageError, match="private address"):
        fetcher.fetch("http://turning.test/")
    assert web.dialled == [("93.184.216.1", 80), ("93.184.216.2", 80)]
    assert {host for host, *_ in web.requests} == {"turning.test"}


def test_naming_a_host_opens_that_host_and_port_alone(web):
    web.page("/")
    web.names = {"wiki.test": ["10.0.0.1"], "mail.test": ["10.0.0.1"]}
    fetcher = Fetcher(["http://wiki.test:8080/start"], 0)
    assert fetcher.fetch("http://wiki.test:8080/").text == "words"
    for url in ("http://wiki.test:9000/", "http://mail.test:8080/", "http://10.0.0.1:8080/"):
        with pytest.raises(PageError, match="private address"):
            fetcher.fetch(url)
    assert set(web.dialled) == {("10.0.0.1", 8080)}


def test_proxies_in_the_environment_are_ignored(web, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, web.origin)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    web.page("/")
    Fetcher(delay=0).fetch("http://site.test/")
    assert set(web.dialled) == {("93.184.216.34", 80)}


def test_the_next_address_is_tried_when_one_is_down(web):
    web.page("/")
    web.names["site.test"] = ["2606:2800:220:1::1", "93.184.216.34"]
    assert Fetcher(delay=0).fetch("http://site.test/").text == "words"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_a_certificate_is_checked_against_the_name(web, tmp_path, monkeypatch, request):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = ["-addext", "subjectAltName=DNS:site.test", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *more], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    web.server.socket = context.wrap_socket(web.server.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    download._certificates.cache_clear()
    request.addfinalizer(download._certificates.cache_clear)
    web.page("/")
    fetcher = Fetcher(delay=0)
    assert fetcher.fetch("https://site.test/").text == "words"
    with pytest.raises(PageError, match="mismatch"):
        fetcher.fetch("https://other.test/")
