#include "handler/forward/compression.h"

#include "core/policy.h"
#include "http/conditional.h"
#include "http/recode.h"

static bool is_compressible(const struct exchange *exchange, const struct answer *answer)
{
    return recode_is_possible(answer->status, answer->length, buffer_str(&answer->lines)) &&
           policy_for(exchange->site, exchange->request.path.text)->compress != COMPRESS_NEVER;
}

/* BREACH reads a secret off the sizes of answers that another site makes the browser ask for. */
static bool may_leak_secret(const struct exchange *exchange)
{
    const struct str *headers = exchange->request.headers;
    bool is_personal =
        headers[HEADER_COOKIE].data || headers[HEADER_AUTHORIZATION].data || exchange->is_private;
    return is_personal &&
           !str_list_has(STR("same-origin,none"), request_get(&exchange->request, STR("Sec-Fetch-Site")));
}

bool forward_may_compress_for(const struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    return request->headers[HEADER_ACCEPT_ENCODING].data && !request->headers[HEADER_RANGE].data &&
           !str_list_has(request_get(request, STR("Cache-Control")), STR("no-transform")) &&
           !may_leak_secret(exchange);
}

bool forward_gzips_for(const struct exchange *exchange)
{
    int weights[COMPRESSED_ENCODINGS];
    negotiate_encodings(exchange->request.headers[HEADER_ACCEPT_ENCODING], weights);
    return weights[ENCODING_GZIP] > 0 && forward_may_compress_for(exchange);
}

static bool confirms_compressed_form(const struct exchange *exchange, const struct answer *answer)
{
    struct str tag = fields_get(buffer_str(&answer->lines), STR("ETag"));
    for (struct str asked = exchange->request.headers[HEADER_IF_NONE_MATCH]; asked.data && tag.data;) {
        struct str one = str_trim(str_cut(&asked, ','));
        if (etag_is_weak(one) && str_equal(etag_without_weakness(one), tag))
            return true;
    }
    return false;
}

bool forward_settle_compression(const struct exchange *exchange, const struct answer *answer,
                                struct buffer *lines)
{
    if (answer->status == 304 && confirms_compressed_form(exchange, answer)) {
        recode_weaken_etag(lines);
        recode_add_vary(lines);
    }
    if (!is_compressible(exchange, answer))
        return false;
    recode_add_vary(lines);
    if (!forward_gzips_for(exchange))
        return false;
    recode_describe(lines, ENCODING_GZIP);
    return true;
}
