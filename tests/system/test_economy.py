"""What a cache hit costs, counted in calls and allocations, and that the short cuts keep bytes whole."""

import collections
import re
import time

import pytest
from harness import BUILD, SANITIZED, noise, plain_and_tls, replace, request_bytes, wait_until, write
from harness.usage import loop_traced, stopped

ROUNDS = 200
CHORES_PER_SECOND = 10  # calls that a worker makes by the clock, such as its look at each listener


@pytest.fixture
def config(root):
    write(root / "docs/a.bin", noise(1000))
    return {"workers": 1, "log": {"access": "off"}, "sites": plain_and_tls({"root": root})}


def traced(server, tmp, action):
    """The calls that the worker's loop makes meanwhile, and how many on sockets found nothing to do."""
    with loop_traced(*server.workers(), tmp / "calls"):
        action()
    calls = (tmp / "calls").read_text()
    in_vain = re.findall(r"(?m)^(?:recv|send).* EAGAIN", calls)
    return collections.Counter(re.findall(r"(?m)^(\w+)\(", calls)), len(in_vain)


def test_a_hit_is_one_read_and_one_write(stoker, tmp, config, protocol):
    server = stoker.start(config)
    client = server.client(protocol)
    client.get("/docs/a.bin")
    began = time.monotonic()
    calls, in_vain = traced(server, tmp, lambda: [client.get("/docs/a.bin") for _ in range(ROUNDS)])
    chores = CHORES_PER_SECOND * (time.monotonic() - began)
    # An HTTP/2 client also opens its window now and then, and the entry is checked once a second.
    assert calls.pop("sendto") == ROUNDS
    assert ROUNDS <= calls.pop("recvfrom") < 1.1 * ROUNDS
    assert in_vain <= ROUNDS // 20
    del calls["epoll_wait"]
    if SANITIZED:
        del calls["mmap"]  # its allocator keeps freed memory aside
    # /tmp is watched too, and each change that another program makes there costs a signal and its reads.
    calls["read"] = max(calls["read"] - 2 * calls.pop("rt_sigreturn", 0), 0)
    assert sum(calls.values()) < ROUNDS // 4 + chores, calls


def test_sixteen_pipelined_hits_are_one_write(stoker, tmp, config):
    server = stoker.start(config)
    client = server.client()
    client.get("/docs/a.bin")

    def pipeline():
        client.send(16 * request_bytes("/docs/a.bin"))
        assert all(client.read_response().body == noise(1000) for _ in range(16))

    calls, _ = traced(server, tmp, pipeline)
    assert calls["sendto"] == 1


def test_the_answers_for_a_lone_client_are_not_gathered(stoker, tmp, config, echoing):
    server = stoker.start({**config, "sites": plain_and_tls({"proxy": echoing.url})})
    client = server.client()
    calls, _ = traced(server, tmp, lambda: [client.get("/") for _ in range(ROUNDS)])
    assert calls["sendto"] == 2 * ROUNDS
    assert calls["clock_nanosleep"] == 0


@pytest.mark.skipif(SANITIZED, reason="a sanitized build reuses no memory, on purpose")
def test_a_hit_allocates_nothing(stoker, config):
    server = stoker.server()
    server.start(config, binary=BUILD / "stoker-faulty", env={"STOKER_FAIL_ALLOCATION": ROUNDS})
    client = server.client()
    assert all(client.get("/docs/a.bin").body == noise(1000) for _ in range(5 * ROUNDS))
    server.stop()
    assert "injected allocation failure" not in server.error_log()


@pytest.mark.parametrize("padding", [0, 20_000], ids=["all fit one buffer", "too much for one buffer"])
def test_requests_that_arrive_together_each_get_their_own_answer(stoker, root, config, padding):
    server = stoker.start(config)
    clients = [server.client() for _ in range(40)]
    for number, client in enumerate(clients):
        write(root / str(number), f"file {number}")
        assert client.get(f"/{number}").status == 200
    requests = [request_bytes(f"/{number}", {"Padding": "x" * padding}) for number in range(len(clients))]
    with stopped(*server.workers()):
        for number, client in enumerate(clients):
            # One request, and then none, a part of another or two more. Every fifth client leaves.
            client.send(requests[number] + [b"", requests[number][:9], 2 * requests[number]][number % 3])
            if number % 5 == 0:
                client.close()
    for number, client in enumerate(clients):
        if number % 5 != 0:
            client.send(requests[number][9:] if number % 3 == 1 else b"")
            assert {client.read_response().text for _ in range(1 + number % 3)} == {f"file {number}"}


def test_a_request_that_has_arrived_is_read_before_any_timeout(stoker, config):
    config["timeouts"] = {"keepalive": "2s"}
    server, clock = stoker.start(config), stoker.start(config)
    clients = [server.client() for _ in range(3)]
    assert all(client.get("/docs/a.bin").status == 200 for client in clients)
    with stopped(*server.workers()):
        for client in clients:
            client.send_request("GET", "/docs/a.bin")
        idle = clock.client()
        assert idle.get("/").status and idle.is_closed(), "so the timeout has passed"
    assert all(client.read_response().status == 200 for client in clients)


def make_popular(server, target):
    """Asks until the bytes are in the store, whose pages sockets refer to, so that sending takes no job."""
    client = server.client()

    def takes_no_job():
        jobs = server.metric("stoker_pool_jobs_total")
        return client.get(target) and server.metric("stoker_pool_jobs_total") == jobs

    wait_until(takes_no_job)


def test_stored_bytes_in_a_socket_outlive_their_file(stoker, root, config):
    size = 1 << 20
    server = stoker.start(config)
    readers = []
    for version in range(6):
        replace(root / "popular.bin", noise(size, version))
        make_popular(server, "/popular.bin")
        # Six at once do not fit a socket's buffers, so some are sent in part and some wait in the kernel.
        reader = server.client(receive_buffer=4096)
        reader.send(6 * request_bytes("/popular.bin"))
        reader.read_head()
        readers.append(reader)
    versions = [noise(size, version) for version in range(6)]
    for version, reader in enumerate(readers):
        assert reader.read_exactly(size) == versions[version]
        assert all(reader.read_response().body in versions[version:] for _ in range(5))


def test_ranges_of_stored_bytes(stoker, root, config):
    content = noise(300_000)
    write(root / "popular.bin", content)
    server = stoker.start(config)
    make_popular(server, "/popular.bin")
    for first, last in [(0, 0), (1, 40_000), (4095, 299_999)]:
        assert (
            server.get("/popular.bin", {"Range": f"bytes={first}-{last}"}).body == content[first : last + 1]
        )
