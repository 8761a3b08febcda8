"""Every workload, with its target.

A new row is one entry here. Where it needs a new setting, add a field to Site in model.py, and spell it for
each server in configs/. A new peer is an entry in programs.py and a file in configs/.
"""

from dataclasses import replace

from .fixtures import DEEP_FILE
from .model import MAIN_HOST, MIB, PHP_PROCESSES, SMALL_FILE, Answer, Load, Site, Workload

WITHIN_TEN_PERCENT = 1 / 1.1
# "baseline" is Stoker itself on `small`, in the same rounds.
LIKE_SMALL = {"baseline": WITHIN_TEN_PERCENT}
PROXIES = ("nginx", "h2o")  # lighttpd keeps no upstream connection alive

BROWSER = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/126.0.0.0 Safari/537.36",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-GB,en;q=0.9",
    "Referer: https://example.org/docs/index.html",
    "Cookie: session=6f1c2d9e8b7a45f0a3c4d5e6f7081920; theme=dark",
    "Sec-Fetch-Dest: document",
    "Sec-Fetch-Mode: navigate",
    "Sec-Fetch-Site: same-origin",
    "Upgrade-Insecure-Requests: 1",
)
STRANGER = tuple(header for header in BROWSER if not header.startswith("Cookie:"))

TLS = Site(tls=True)
BUSY = Site(max_connections=10_000)
LARGE = Site(large_files=True)
PAGES = Site("pages", large_files=True)
TAIL = Site("tail", few_files=False)
MEBIBYTE = Load(("/1m.bin",), connections=16)
EVERY_FILE = Load(())
AB = Load(tool="ab", connections=32)
NEW_CONNECTIONS = replace(AB, keep_alive=False)
# Requests in flight at the end are paid for and not counted, so slow ones get few connections.
LISTING = Load(("/",), connections=2)
NAMED_HOST = (f"Host: {MAIN_HOST}",)
HTTP2 = replace(TLS, http2=True)
STREAMS = Load(tool="h2load", connections=16, depth=8)
HTTP3 = replace(TLS, http3=True)
QUIC = Load(tool="gtlsclient", connections=4, least_seconds=1)
BROTLI_PAGES = Site("pages", encoding="br")
BROWSED_PAGES = replace(BROTLI_PAGES, tls=True, http2=True)
GZIPPED = Site(upstream="nginx", encoding="gzip", gzip_level=1)
POPULAR_PAGES = Load((), popular=True)


def with_bbr_too(workload: Workload) -> list[Workload]:
    return [
        workload,
        replace(workload, name=f"{workload.name}-bbr", about="the same with BBR", congestion="bbr"),
    ]


def through_each_protocol(workload: Workload) -> list[Workload]:
    """Beside nginx alone, with as many requests in flight on HTTP/2 as on the others."""
    name, site, load = workload.name, workload.site, replace(workload.load, tool="h2load")
    plain = replace(workload, load=load, peers=("nginx",))
    streams = replace(load, connections=load.connections // 4, depth=4) if workload.measure == "cpu" else load
    return [
        plain,
        replace(plain, name=f"{name}-tls", about="the same over TLS", site=replace(site, tls=True)),
        replace(
            plain,
            name=f"{name}-h2",
            about="the same over HTTP/2",
            site=replace(site, tls=True, http2=True),
            load=streams,
        ),
    ]


# fmt: off
STANDARD = [
    Workload("browser", "pages of Python's manual over HTTP/2 and TLS, with a browser's headers", 2,
             BROWSED_PAGES, replace(STREAMS, paths=(), headers=BROWSER, popular=True)),
    Workload("bytes", "the size of those pages once they are popular", 1.33, BROWSED_PAGES, POPULAR_PAGES,
             measure="size", peers=("gzip-6",), one_round=True),
    Workload("workers", "memory for those pages, eight workers against one", 1 / 1.5,
             replace(BROTLI_PAGES, workers=8, metrics=True), Load((), "h2load"),
             measure="workers", peers=("one-worker",), one_round=True),
    *with_bbr_too(Workload("photos", "random among 4,000 files of 50 to 900 KB", 1.05,
                           replace(LARGE, fixture="photos", corked=False), replace(MEBIBYTE, paths=()),
                           memory_ceiling=32 * MIB)),
    Workload("held-disk", "a hot file while 32 clients read cold ones from ext4 on a slow device", 1,
             Site(disk="held"), Load(least_seconds=2), measure="slow-disk", ceiling=5),
    Workload("php", "a one-line script on php-fpm", 1.25, Site("application", upstream="php-fpm"),
             Load(("/hello.php",), connections=PHP_PROCESSES), Answer(file="/hello.txt")),
    Workload("proxy-tls", "20 KB of JSON from an upstream, compressed, over HTTP/2 and TLS", 1.5,
             replace(HTTP2, fixture="application", upstream="nginx", encoding="gzip", gzip_level=1),
             replace(STREAMS, paths=("/20k.json",), depth=4)),
    Workload("cached", "1 KiB from the proxy cache", 2, Site(upstream="floor", cached=True),
             peers=("nginx", "varnish"), references={"floor": 0}),
    Workload("cached-browser", "the pages of `browser` from the proxy cache, for a visitor with no cookie", 2,
             replace(BROWSED_PAGES, upstream="nginx", cached=True),
             replace(STREAMS, paths=(), headers=STRANGER, popular=True), peers=("nginx",)),
    Workload("tunnels", "2,000 quiet WebSockets, each after a burst of 300 kB", 4,
             Site(upstream="echo", max_connections=4500), Load(connections=2000), Answer(426),
             measure="tunnels", one_round=True),
    Workload("small", "1 KiB, 64 connections", 1.25, references={"floor": WITHIN_TEN_PERCENT}),
    Workload("logged", "the same with a browser's headers and an access log", 1.25,
             Site(log="combined"), Load(headers=BROWSER), references={"stock-nginx": 2.5}),
    Workload("ab", "a new connection per request", 1.4, load=NEW_CONNECTIONS),
    Workload("pipelined", "16 requests at a time", 12, load=Load(depth=16), references={"floor": 0}),
    Workload("not-modified", "304", 1.1, answer=Answer(304)),
    Workload("not-found", "404", 1.1, load=Load(("/missing.bin",)), answer=Answer(404)),
    Workload("site", "random pages of Python's manual", 1.4, PAGES, EVERY_FILE),
    Workload("site-gzip", "the same, accepting gzip", 1.25, Site("pages", encoding="gzip"), POPULAR_PAGES),
    Workload("long-tail", "random among 200,000 files of 3 KB", 1.15, TAIL, EVERY_FILE),
    *with_bbr_too(Workload("large", "1 MiB", 1.05, replace(LARGE, corked=False), MEBIBYTE)),
    Workload("listing", "a directory of 5,000 entries", 60, Site("listing", listing=True), LISTING),
    Workload("tls", "1 KiB over TLS", 1.35, TLS),
    *with_bbr_too(Workload("tls-large", "1 MiB over TLS", 1.4, replace(LARGE, tls=True), MEBIBYTE)),
    Workload("handshakes", "a full TLS handshake per request", 1, TLS, NEW_CONNECTIONS),
    Workload("h2", "HTTP/2 over TLS, 16 connections of 8 streams", 1.15, HTTP2, STREAMS),
    Workload("h3", "1 KiB over HTTP/3, 4 connections of 128 streams", 1.5, HTTP3, QUIC, peers=("nginx",)),
    Workload("h3-large", "1 MiB over HTTP/3", 1.05, replace(HTTP3, large_files=True),
             replace(QUIC, paths=MEBIBYTE.paths), peers=("nginx",)),
    Workload("proxy", "1 KiB from a kept-alive upstream", 1.2, Site(upstream="floor"), peers=PROXIES),
    Workload("idle", "9,000 idle connections", 6, BUSY, Load(connections=9000),
             measure="idle", one_round=True),
    Workload("slow-disk", "a hot file while 32 clients read a disk that takes 10 ms a call", 1500,
             Site(disk="slow"), Load(least_seconds=2), measure="slow-disk",
             ceiling=5, rate_target=10, least_rate=310, one_round=True),
]

PROTOCOLS = [each for workload in (
    Workload("upload", "1 KiB to an upstream", 1, Site(upstream="sink"), Load(upload=True), Answer(204)),
    Workload("upload-large", "1 MiB to an upstream", 1, Site(upstream="sink"),
             replace(MEBIBYTE, upload=True), Answer(204)),
    Workload("buffered", "16 KiB from an upstream", 1, Site(upstream="nginx"), Load(("/16k.bin",))),
    Workload("buffered-large", "1 MiB from an upstream", 1,
             replace(LARGE, upstream="nginx", buffered=True), MEBIBYTE),
    Workload("compressed", "20 KB of JSON from an upstream, compressed", 1,
             replace(GZIPPED, fixture="application"), Load(("/20k.json",))),
    Workload("compressed-large", "1 MiB of JSON from an upstream, compressed", 1,
             replace(GZIPPED, fixture="long-answer", large_files=True, buffered=True),
             Load(("/1m.json",), connections=4)),
    Workload("forward-auth", "1 KiB, after asking an upstream", 1, Site(upstream="nginx", forward_auth=True)),
    Workload("download", "32 MiB", 1, replace(LARGE, fixture="video", corked=False),
             Load((), connections=4, requests=16)),
    Workload("slow-readers", "300 downloads that have stalled", 1,
             Site("video", large_files=True, slow_clients=True), Load((), connections=300),
             measure="readers", one_round=True),
) for each in through_each_protocol(workload)]

EXTRA = [
    *PROTOCOLS,
    Workload("empty", "0 bytes", load=Load(("/0.bin",))),
    Workload("16k", "16 KiB", load=Load(("/16k.bin",))),
    Workload("100k", "100 KiB", 1, LARGE, Load(("/100k.bin",))),
    Workload("1g", "1 GiB", 1, replace(LARGE, fixture="huge", corked=False),
             Load((), "h2load", connections=1, requests=3)),
    Workload("deep", "a file 16 directories down", load=Load((DEEP_FILE,))),
    Workload("directories", "random among 65,536 directories", 1, replace(TAIL, fixture="tree"), EVERY_FILE),
    Workload("queries", "changing query strings",
             load=Load(tuple(f"{SMALL_FILE}?v={number}" for number in range(100_000)))),
    Workload("range", "64 KiB from the middle of 1 MiB", 1, LARGE,
             Load(MEBIBYTE.paths), Answer(206, part=range(500_000, 565_536))),
    Workload("head", "HEAD", load=replace(AB, head=True)),
    Workload("site-brotli", "Python's manual, accepting Brotli", 1, BROTLI_PAGES, POPULAR_PAGES),
    Workload("spa", "an app's fallback for 1,000 paths", 1, Site(spa=True),
             Load(tuple(f"/users/{number}" for number in range(1000)), headers=("Accept: text/html",)),
             Answer(file="/index.html")),
    # H2O cannot match paths by pattern.
    Workload("rules", "the last of 100 rules matches", 1, Site(rules=100), peers=("nginx", "lighttpd")),
    Workload("rules-5000", "the last of 5,000 rules matches", 1, Site(rules=5000), peers=("nginx",),
             references=LIKE_SMALL),
    Workload("request-limit", "each request is counted against a limit", 1, Site(limits_requests=True),
             peers=("nginx",), references=LIKE_SMALL),
    *(Workload(name, about, 1, Site(redirects=10_000, redirects_in_file=in_file), Load(("/old/0",)),
               Answer(301, location="/new/0"), peers=("nginx",),
               references={"one-redirect": WITHIN_TEN_PERCENT})
      for name, about, in_file in (("redirects", "the last of 10,000 redirects matches", False),
                                   ("redirects-file", "the same from a _redirects file", True))),
    Workload("no-redirect", "a file, after none of 10,000 redirects matches", 1, Site(redirects=10_000),
             peers=("nginx",), references=LIKE_SMALL),
    Workload("json-log", "an access log in JSON", 1, Site(log="json"), Load(headers=BROWSER)),
    Workload("tmpfs", "a root on tmpfs", 1, Site(disk="tmpfs")),
    Workload("overlayfs", "a root on overlayfs", 1, Site(disk="overlay")),
    Workload("changing", "a file replaced ten times a second", 1, Site(disk="changing", few_files=False)),
    Workload("cold", "3 KB files that are not in the page cache", 1,
             replace(TAIL, disk="evicted"), EVERY_FILE),
    Workload("one-connection", "1 KiB, one connection", load=Load(connections=1)),
    # Longer, so that opening the connections is a small part of the cost.
    Workload("9000-connections", "1 KiB, 9,000 connections", 1, BUSY, Load(connections=9000, least_seconds=4),
             references={**LIKE_SMALL, "floor": 0}),
    Workload("tls-idle", "9,000 idle connections over TLS", 1, replace(BUSY, tls=True),
             Load(connections=9000),
             measure="idle", one_round=True),
    Workload("two-workers", "1 KiB, two workers", 1, Site(workers=2), references=LIKE_SMALL),
    Workload("ab-keep-alive", "ab -k", load=AB),
    Workload("proxy-large", "1 MiB from an upstream", 1,
             replace(LARGE, upstream="nginx"), MEBIBYTE, peers=PROXIES),
    Workload("cached-site", "Python's manual from the proxy cache, accepting gzip", 1,
             Site("pages", encoding="gzip", upstream="nginx", cached=True), POPULAR_PAGES,
             peers=("nginx", "varnish")),
    Workload("cached-h2", "1 KiB from the proxy cache, over HTTP/2 and TLS", 2,
             replace(HTTP2, upstream="floor", cached=True), STREAMS, peers=("nginx",)),
    Workload("many-sites", "a request among 1,000 sites and 100 routes", 1, Site(other_sites=999, routes=100),
             Load((f"/route50{SMALL_FILE}",), headers=NAMED_HOST), Answer(file=SMALL_FILE),
             references=LIKE_SMALL),
    # The other peers reload only by restarting.
    *(Workload(f"{step}-{sites}", f"{step} with {sites:,} sites", 1, Site(other_sites=sites - 1),
               Load(headers=NAMED_HOST), measure=step, peers=("nginx",), ceiling=sites / 10)
      for sites in (1000, 10_000) for step in ("start", "check", "reload")),
    *(Workload(f"{step}-{kind}-{sites}", f"{step} with {sites:,} included files{more}", 1,
               Site(other_sites=sites - 1, included=True, tls=bool(more)), Load(headers=NAMED_HOST),
               measure=step, peers=("nginx",), ceiling=sites * ms_each)
      for kind, more, ms_each in (("files", "", 0.1), ("certificates", ", each with a certificate", 2))
      for sites in (1000, 10_000) for step in ("start", "check", "reload")),
    Workload("listing-50000", "a directory of 50,000 entries", 1,
             Site("long-listing", listing=True), replace(LISTING, tool="h2load", connections=1, requests=20)),
    Workload("crowd", "one client beside 15,000 idle and 1,000 slow connections", 1,
             Site(max_connections=18_000), Load(connections=15_000), measure="crowd", ceiling=10),
]
# fmt: on

SELECTIONS: dict[str, list[Workload]] = {
    "standard": STANDARD,
    "extra": EXTRA,
    "protocols": PROTOCOLS,
    "none": [],
}
SELECTIONS |= {each.name: [each] for each in STANDARD + EXTRA}
