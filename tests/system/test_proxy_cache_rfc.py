"""The proxy cache by the sections of RFC 9111: each MUST and MUST NOT for a shared cache, and extensions."""

import time

import pytest
from harness import wait_until
from harness.caching import FRESH, Page, cache_status, date, stale
from harness.upstream import response_head

pytest_plugins = "harness.operations", "harness.applications", "harness.caching"

TAG = {"ETag": '"a"'}
LONG_AGO, LESS_LONG_AGO = "Sat, 01 Jan 2000 00:00:00 GMT", "Sun, 02 Jan 2000 00:00:00 GMT"
SIGNED_IN = {"Authorization": "Bearer ada"}


def control(directives):
    return {"Cache-Control": directives}


# ---- 1.2.2, 4.2.1 and 5.3: lifetimes ----

LIFETIMES = {
    "max-age": (control("max-age=600"), True),
    "max-age of 0": (control("max-age=0"), False),
    "any case": (control("MaX-aGe=600"), True),
    "quoted": (control('max-age="600"'), True),
    "too large for 32 bits": (control("max-age=4294967296"), True),
    "too large for 64 bits": (control("max-age=99999999999999999999999"), True),
    "negative": (control("max-age=-600"), False),
    "not a number": (control("max-age=600a"), False),
    "inside another's quotes": (control('other="a, max-age=600, b"'), False),
    "unknown directives are ignored": (control('other, max-age=600, more="no-store"'), True),
    "on a second line": ([("Cache-Control", "other"), ("Cache-Control", "max-age=600")], True),
    "s-maxage before a short max-age": (control("max-age=0, s-maxage=600"), True),
    "s-maxage before a long max-age": (control("max-age=600, s-maxage=0"), False),
    "s-maxage before Expires": ({**control("s-maxage=0"), "Expires": date(9000)}, False),
    "max-age before a future Expires": ({**control("max-age=0"), "Expires": date(9000)}, False),
    "max-age before a past Expires": ({**FRESH, "Expires": LONG_AGO}, True),
    "Expires": ({"Expires": date(9000)}, True),
    "Expires in the past": ({"Expires": LONG_AGO}, False),
    "Expires before Date": ({"Expires": date(9000), "Date": date(10_000)}, False),
    "Expires of 0": ({"Expires": "0"}, False),
    "Expires in another zone": ({"Expires": date(90_000).replace("GMT", "CET")}, False),
    "Expires as in RFC 850": ({"Expires": "Saturday, 01-Jan-50 00:00:00 GMT"}, True),
    "Expires as asctime writes it": ({"Expires": "Sat Jan  1 00:00:00 2050"}, True),
    "aged by Age": ({**FRESH, "Age": 600}, False),
    "aged by the first of two": ({**FRESH, "Age": "600, 0"}, False),
    "a malformed Age is ignored": ({**FRESH, "Age": "900.0"}, True),
    "aged beyond 64 bits": ({**FRESH, "Age": "9" * 25}, False),
    "aged by Date": ({**FRESH, "Date": date(-700)}, False),
    "CDN-Cache-Control first": ({**control("no-store"), "CDN-Cache-Control": "max-age=600"}, True),
    "CDN-Cache-Control forbids": ({**FRESH, "CDN-Cache-Control": "no-store"}, False),
    "CDN-Cache-Control malformed": ({**control("no-store"), "CDN-Cache-Control": "max-age=600, &"}, False),
    "private above CDN-Cache-Control": ({**control("private"), "CDN-Cache-Control": "max-age=600"}, False),
}


@pytest.mark.parametrize("name", LIFETIMES)
def test_an_answer_is_reused_only_while_fresh_and_no_default_replaces_what_it_says(page, timed_page, name):
    fields, is_fresh = LIFETIMES[name]
    assert page.stored(fields).is_reused() == is_fresh
    assert timed_page.stored(fields).is_reused() == (is_fresh or name == "inside another's quotes")


def test_a_lifetime_runs_out(page):
    page.stored({**FRESH, "Age": 599})
    wait_until(lambda: not page.is_reused(), "the last second to pass")


def test_age_counts_from_when_the_request_was_sent(page):
    answer = page.answer
    page.answer = lambda *arguments: (time.sleep(1), answer(*arguments))
    assert not page.stored({**FRESH, "Age": 599}).is_reused()


@pytest.mark.parametrize("zone", ["EAST-12", "WEST+12"])
def test_the_local_time_zone_changes_no_age(start_site, upstream, zone):
    pages = {}
    upstream.serve(lambda peer, request: pages[request.target].answer(peer, request))
    server = start_site({"proxy": upstream.url, "proxy_cache": True}, env={"TZ": zone})
    answers = [{"Expires": date(60)}, {"Expires": date(-60)}, {**FRESH, "Date": date(-700)}]
    assert [Page(server, pages).stored(each).is_reused() for each in answers] == [True, False, False]


# ---- 3: storing ----


@pytest.mark.parametrize("method", ["POST", "PUT", "OPTIONS", "PROPFIND"])
def test_only_the_answer_to_a_get_is_stored(page, method):
    page.request(method)
    assert [page.get().body, page.request(method).body] == [b"2", b"3"]


@pytest.mark.parametrize("status", [200, 203, 204, 302, 404, 410, 500, 599])
def test_a_final_status_is_stored_if_it_states_a_lifetime(page, status):
    again = page.stored(FRESH, status).get()
    assert (again.status, len(page.requests), "Content-Length" in again) == (status, 1, status != 204)


@pytest.mark.parametrize("status", [200, 301, 308, 404, 201, 302, 403, 500])
def test_without_a_lifetime_only_a_duration_stores_and_only_some_statuses(page, timed_page, status):
    fields = {"Last-Modified": LONG_AGO}
    assert not page.stored(fields, status).is_reused()
    assert timed_page.stored(fields, status).is_reused() == (status in (200, 301, 308, 404))


@pytest.mark.parametrize("status", [206, 304, 412, 416, 429])
def test_a_status_that_speaks_of_one_request_is_not_stored(page, status):
    assert not page.stored({**FRESH, "Content-Range": "bytes 0-0/9"}, status).is_reused()


def test_must_understand_needs_a_known_status(new_page):
    assert new_page().stored(control("max-age=600, must-understand"), 200).is_reused()
    assert not new_page().stored(control("max-age=600, must-understand"), 599).is_reused()


@pytest.mark.parametrize("directive", ["no-store", "private", 'private="X-A"', "NO-STORE"])
def test_what_forbids_storing_leaves_nothing_to_confirm_or_fall_back_on(timed_page, directive):
    timed_page.stored({**control(f"public, max-age=600, stale-if-error=600, {directive}"), **TAG})
    assert timed_page.says({}, 500).get().status == 500
    assert "If-None-Match" not in timed_page.requests[1]


def test_a_request_with_no_store_is_not_stored(page):
    assert not page.stored(FRESH, asked=control("no-store")).is_reused()


def test_all_fields_are_stored_but_those_of_the_connection_and_for_the_proxy(page, protocol):
    kept = [("X-Unknown", "1"), ("Link", "<a>"), ("Link", "<b>"), ("Date", date(-5)), *FRESH.items()]
    dropped = [
        "X-Hop",
        "Keep-Alive",
        "Proxy-Authenticate",
        "Proxy-Authentication-Info",
        "Proxy-Authorization",
    ]
    page.says([*kept, ("Connection", "X-Hop"), *((name, "1") for name in dropped)]).get(protocol=protocol)
    hit = page.get(protocol=protocol)
    own = ("age", "alt-svc", "cache-status", "content-length")
    assert [field for field in hit.fields if field[0] not in own] == [(a.lower(), b) for a, b in kept]
    assert hit.body == b"1"


def test_an_interim_answer_and_trailers_are_not_stored_as_fields(page):
    head = response_head({**FRESH, "Transfer-Encoding": "chunked"})
    raw = response_head({"Link": "<a>"}, 103) + head + b"1\r\nx\r\n0\r\nX-Late: 1\r\n\r\n"
    page.answer = lambda peer, request: peer.send(raw)
    client = page.server.client()
    assert [client.get(page.path).status, client.read_response().body] == [103, b"x"]
    hit = client.get(page.path)
    assert (hit.status, hit["Link"], hit["X-Late"], cache_status(hit)["hit"]) == (200, None, None, True)


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 9\r\n\r\nhalf", b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"]
)
def test_an_incomplete_answer_is_neither_stored_nor_passed_off_as_whole(page, rest):
    def cut_off(peer, request):
        peer.send(b"HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\n" + rest)
        raise EOFError

    page.answer = cut_off
    try:
        assert page.get().status == 502
    except (EOFError, ConnectionError):
        pass  # its head had gone out
    del page.answer
    assert page.get().body == b"1"


def test_a_part_is_cut_from_the_whole_and_never_stored_in_its_place(page):
    part = page.says(FRESH, body=b"0123456789").get({"Range": "bytes=2-3"})
    assert (part.status, part.body, part["Content-Range"]) == (206, b"23", "bytes 2-3/10")
    assert page.get().body == b"0123456789"
    assert ["Range" in request for request in page.requests] == [False]


@pytest.mark.parametrize("directives", ["max-age=600", "public, max-age=600", "s-maxage=600"])
@pytest.mark.parametrize("who", [SIGNED_IN, {"Cookie": "a=1"}])
def test_what_says_who_asks_shares_only_what_is_public(new_page, who, directives):
    is_public = directives != "max-age=600"
    assert new_page().stored(control(directives), asked=who).is_reused() == is_public
    assert new_page().stored(control(directives)).is_reused(who) == is_public


# ---- 4: reusing ----


def test_the_whole_target_is_the_key(page):
    page.stored(FRESH)
    others = [
        {"query": "?a"},
        {"query": "?"},
        {"host": "other.test"},
        {"host": "localhost:81"},
        {"protocol": "tls"},
    ]
    assert [page.is_reused(**other) for other in others] == [False] * len(others)
    assert [page.get(**other).body for other in [{}, *others]] == [b"%d" % n for n in range(1, 7)]


def test_a_reused_answer_has_one_age_and_its_first_date(page):
    first = page.says({**FRESH, "Age": 100}).get()
    hit = page.get()
    assert 100 <= int(hit["Age"]) < 130 and hit.all("Date") == first.all("Date") != []
    assert "Age" in page.stored(FRESH, asked=control("no-cache")).get()


def test_the_most_recent_answer_is_used(page):
    for number in range(1, 12):
        assert page.get(control("no-cache")).body == page.get().body == b"%d" % number


@pytest.mark.parametrize("first, second", [({"Vary": "X-A"}, {}), ({}, {"Vary": "X-A"})])
def test_of_two_answers_that_vary_differently_the_later_is_used(page, first, second):
    page.stored({**FRESH, **first, "Date": date(-9)}, asked={"X-A": 1})
    page.stored({**FRESH, **second}, asked={"X-A": 1, **control("no-cache")})
    assert page.get({"X-A": 1}).body == b"2"


def test_head_is_answered_from_a_get_and_not_the_other_way(page):
    assert page.request("HEAD").status == 200 and page.get().body == b"2"
    assert page.request("HEAD")["Content-Length"] == "1" and len(page.requests) == 2


# ---- 4.1: Vary ----


def test_each_variant_goes_only_to_requests_that_match(page):
    page.says([*FRESH.items(), ("Vary", "X-A"), ("Vary", "x-b")])
    requests = [{"X-A": 1}, {"X-A": 2}, {}, {"X-A": ""}, {"X-B": 1}, {"X-A": 1, "X-B": 1}, {"X_A": 1}]
    for _ in range(2):
        assert [int(page.get(each).body) for each in requests] == list(range(1, len(requests) + 1))
    assert page.is_reused({"X-A": 1, "X-Other": 1})


def test_lines_and_blanks_of_a_list_make_no_other_variant(page):
    page.stored({**FRESH, "Vary": "X-A"}, asked={"X-A": "1, 2"})
    assert page.is_reused({"X-A": "1,2"}) and page.is_reused([("X-A", 1), ("x-a", 2)])
    assert not page.is_reused({"X-A": "2, 1"})


@pytest.mark.parametrize("values", [["*"], ["X-A, *"], ["X-A", "*"]])
def test_a_star_never_matches(page, values):
    assert not page.stored([*FRESH.items(), *(("Vary", value) for value in values)]).is_reused()


# ---- 4.2.4 and 5.2.2: stale answers ----


@pytest.mark.parametrize("failure", [500, 502, 503, 504, None])
def test_a_stale_answer_stands_in_for_an_error_only_where_that_is_allowed(new_page, failure):
    assert new_page().stored(stale(**TAG)).says({}, failure).get().status == (failure or 502)
    assert new_page().stored(stale("stale-if-error=50")).says({}, failure).get().status == (failure or 502)
    assert new_page().stored(stale("stale-if-error=900")).says(FRESH, failure).get().body == b"1"
    assert new_page().stored(stale(**TAG)).says({}, failure).get(control("stale-if-error=900")).body == b"1"


@pytest.mark.parametrize("directive", ["must-revalidate", "proxy-revalidate", "s-maxage=600", "no-cache"])
def test_these_forbid_any_stale_answer_and_give_504(page, directive):
    page.stored(stale(f"{directive}, stale-if-error=900, stale-while-revalidate=900", **TAG)).says({}, None)
    assert [page.get(asked).status for asked in ({}, control("max-stale"))] == [504, 504]


@pytest.mark.parametrize("directive", ["no-cache", 'no-cache="X-A"'])
def test_no_cache_is_confirmed_each_time(page, directive):
    page.stored({**control(f"max-age=600, {directive}"), **TAG}).says(TAG, 304)
    assert [page.get().body, page.get().body, len(page.requests)] == [b"1", b"1", 3]


def test_stale_while_revalidate_answers_at_once_and_refreshes(new_page):
    assert not new_page().stored(stale("stale-while-revalidate=50")).is_reused()
    page = new_page().stored(stale("stale-while-revalidate=900")).says(FRESH)
    answer = page.get()
    assert answer.body == b"1" and int(cache_status(answer)["ttl"]) <= -100
    wait_until(lambda: page.get().body == b"2", "the refresh")
    assert len(page.requests) == 2


# ---- 4.3: validation ----


def test_validation_sends_both_validators_and_the_fields_of_the_variant(page):
    page.stored(stale(Vary="X-A", **TAG, **{"Last-Modified": LONG_AGO}), asked={"X-A": 1})
    answer = page.says({**FRESH, **TAG}, 304).get({"X-A": 1, "If-None-Match": '"other"'})
    asked = page.requests[1]
    assert (asked["If-None-Match"], asked["If-Modified-Since"], asked["X-A"]) == ('"a"', LONG_AGO, "1")
    assert (answer.status, answer.body, cache_status(answer)["fwd-status"]) == (200, b"1", "304")


def test_a_304_updates_the_fields_but_not_the_length(page):
    page.stored(stale(**TAG, **{"X-Old": 1, "X-Changed": 1}))
    page.says({**FRESH, **TAG, "X-Changed": 2, "X-New": 2, "Content-Length": 9, "Keep-Alive": "x"}, 304)
    for answer in page.get(), page.get():
        names = "X-Old", "X-Changed", "X-New", "Content-Length", "Keep-Alive"
        assert [answer[name] for name in names] == ["1", "2", "2", "1", None]
    assert len(page.requests) == 2


@pytest.mark.parametrize("other", [{"ETag": '"b"'}, {"Last-Modified": LESS_LONG_AGO}])
def test_a_304_for_another_answer_updates_nothing(page, other):
    def answer(peer, request):
        if "If-None-Match" in request:
            return peer.send(response_head({**FRESH, **other, "X-Wrong": 1}, 304))
        peer.respond(b"whole", FRESH)

    page.stored(stale(**TAG, **{"Last-Modified": LONG_AGO})).answer = answer
    assert [(each.body, each["X-Wrong"]) for each in (page.get(), page.get())] == [(b"whole", None)] * 2


@pytest.mark.parametrize("fields", [{**FRESH, "Set-Cookie": "a=1"}, control("private"), control("no-store")])
def test_a_304_that_is_not_for_all_goes_to_one_client(page, fields):
    answer = page.stored(stale(**TAG)).says({**fields, **TAG}, 304).get()
    assert (answer.body, answer["Set-Cookie"]) == (b"1", fields.get("Set-Cookie"))
    assert page.says(FRESH).get().body == b"3"


def test_a_full_answer_to_validation_is_used_in_place_of_the_stored_one(page):
    page.stored(stale(**TAG)).says(FRESH)
    assert [page.get().body, page.get().body] == [b"2", b"2"]


CONDITIONS = [
    ({"If-None-Match": '"a"'}, 304),
    ({"If-None-Match": '"b", W/"a"'}, 304),
    ({"If-None-Match": "*"}, 304),
    ({"If-None-Match": '"b"'}, 200),
    ({"If-None-Match": '"b"', "If-Modified-Since": LESS_LONG_AGO}, 200),
    ({"If-None-Match": '"a"', "If-Modified-Since": LONG_AGO}, 304),
    ({"If-Modified-Since": LESS_LONG_AGO}, 304),
    ({"If-Modified-Since": date()}, 304),
    ({"If-Modified-Since": LONG_AGO}, 200),
    ({"Range": "bytes=0-0", "If-Range": '"a"'}, 206),
    ({"Range": "bytes=0-0", "If-Range": LESS_LONG_AGO}, 206),
    ({"Range": "bytes=0-0", "If-Range": '"b"'}, 200),
    ({"Range": "bytes=5-"}, 416),
]


def test_a_clients_conditions_are_judged_against_the_stored_answer(page):
    page.stored({**FRESH, **TAG, "Last-Modified": LESS_LONG_AGO})
    assert [(asked, page.get(asked).status) for asked, _ in CONDITIONS] == CONDITIONS
    unchanged = page.get({"If-None-Match": '"a"'})
    assert (unchanged["ETag"], unchanged["Cache-Control"], len(page.requests)) == ('"a"', "max-age=600", 1)


def test_without_validators_only_the_date_can_give_304(page):
    page.stored({**FRESH, "Date": date(-60)})
    conditions = [{"If-Modified-Since": date()}, {"If-Modified-Since": date(-90)}, {"If-None-Match": ""}]
    assert [page.get(each).status for each in conditions] == [304, 200, 200]


@pytest.mark.parametrize("condition", [{"If-Match": '"b"'}, {"If-Unmodified-Since": LONG_AGO}])
def test_conditions_for_the_origin_are_left_to_it(page, condition):
    assert page.stored({**FRESH, **TAG}).get(condition).body == b"2"
    assert all(page.requests[1][name] == value for name, value in condition.items())


@pytest.mark.parametrize("method, directives", [("GET", "private"), ("PUT", "max-age=600")])
def test_conditions_are_not_judged_without_a_stored_answer(page, method, directives):
    page.says({**control(directives), **TAG})
    assert [page.request(method, {"If-None-Match": '"a"'}).status for _ in range(2)] == [200, 200]
    assert page.requests[-1]["If-None-Match"] == '"a"'


def test_conditions_do_not_apply_to_a_stored_error(page):
    assert page.stored({**FRESH, **TAG}, 404).get({"If-None-Match": '"a"'}).status == 404


def test_an_answer_to_head_never_makes_other_content_fresh(page):
    page.stored(stale(**TAG)).says({**FRESH, "ETag": '"b"'}).request("HEAD")
    answer = page.get()
    assert answer["ETag"] == '"b"' and answer.body != b"1"


# ---- 4.4: invalidation ----


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "PATCH", "M-SEARCH"])
def test_an_unsafe_method_goes_through_and_invalidates_every_variant(page, method):
    variants = [{"X-A": 1}, {"X-A": 2}]
    for variant in variants:
        page.stored({**FRESH, "Vary": "X-A"}, asked=variant)
    assert page.request(method, variants[0], b"body").body == b"3"
    assert [page.is_reused(variant) for variant in variants * 2] == [False, False, True, True]


@pytest.mark.parametrize("method, status", [("POST", 400), ("POST", 500), ("OPTIONS", 200)])
def test_an_error_or_a_safe_method_invalidates_nothing(page, method, status):
    page.stored(FRESH).says({}, status).request(method)
    assert page.is_reused()


@pytest.mark.parametrize("field", ["Location", "Content-Location"])
def test_a_location_is_invalidated_only_at_the_same_origin(page, new_page, field):
    form = new_page()
    for reference in page.path, page.path[1:], f"http://localhost{page.path}", f"//LOCALHOST:80{page.path}#a":
        page.get()
        form.says({field: reference}, 303).request("POST")
        assert not page.is_reused()
    page.get(host="other.test")
    form.says({field: f"http://other.test{page.path}"}, 303).request("POST")
    assert page.is_reused(host="other.test") and page.is_reused()


# ---- 5.2: the directives of requests, and passing them on ----


@pytest.mark.parametrize(
    "directive, is_reused",
    [("no-cache", False), ("max-age=0", False), ("max-age=50", False), ("max-age=500", True)]
    + [("min-fresh=550", False), ("min-fresh=50", True), ("only-if-cached", True), ("other", True)],
)
def test_a_request_may_ask_for_a_fresher_answer(page, directive, is_reused):
    assert page.stored({**FRESH, "Age": 100}).is_reused(control(directive)) == is_reused


@pytest.mark.parametrize(
    "directive, is_reused", [("max-stale", True), ("max-stale=900", True), ("max-stale=9", False)]
)
def test_a_request_may_accept_a_stale_answer(page, directive, is_reused):
    assert page.stored(stale()).is_reused(control(directive)) == is_reused


def test_only_if_cached_never_reaches_the_application(page):
    assert (page.get(control("only-if-cached")).status, page.requests) == (504, [])


def test_directives_are_passed_on_both_ways(page):
    page.stored(control("max-age=600, other=1"), asked=control("max-age=5, more"))
    assert page.requests[0]["Cache-Control"] == "max-age=5, more"
    assert page.get()["Cache-Control"] == "max-age=600, other=1"


def test_no_transform_is_obeyed_from_either_side(new_page):
    def encoding(said, asked):
        page = new_page().stored({**control(said), "Content-Type": "text/plain"}, body=b"a" * 1000)
        return page.get({**control(asked), "Accept-Encoding": "gzip"})["Content-Encoding"]

    assert encoding("max-age=600", "") == "gzip"
    assert encoding("max-age=600, no-transform", "") is encoding("max-age=600", "no-transform") is None
