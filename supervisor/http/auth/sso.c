#include "supervisor/http/auth/sso.h"

#include "common/base/clock.h"
#include "common/webhook/signature.h"
#include "engine/job/actions.h"

#include <ctype.h>
#include <strings.h>

#define SECRET_HEADER "X-HotMesh-Proxy-Secret"

/* A stream or a wait ends after this long, so that the proxy checks its user again. */
#define OPEN_REQUEST_MS (15 * HM_MINUTE_MS)

enum { SHORTEST_SECRET = 16 };

/* Loading */

static bool check_rights(const hm_sso_group *group, hm_error *err)
{
    unsigned rights = 0;

    HM_EACH (name, group->can)
        if (!http_add_rights(&rights, *name, err))
            return hm_wrap(err, "%s: the group \"%s\"", group->place, group->name);
    return true;
}

static bool read_secrets(hm_strs *out, const char *path, hm_arena *arena, hm_error *err)
{
    if (!hm_webhook_read_keys(out, path, HM_SECRET_PLAIN, arena, err))
        return false;
    HM_EACH (secret, *out)
        if (secret->len < SHORTEST_SECRET)
            return hm_fail(err, HM_INVALID, "a secret in %s has under %d characters", path,
                           SHORTEST_SECRET);
    return true;
}

bool http_sso_load(http_setup *setup, hm_config *config, hm_error *err)
{
    const hm_sso_config *sso = &config->http.sso;

    HM_EACH (group, sso->groups)
        if (!check_rights(group, err))
            return false;
    return !sso->secret_file ||
           read_secrets(&setup->proxy_secrets, sso->secret_file, &config->arena, err) ||
           hm_wrap(err, "%s: \"http.sso.secret_file\"", config->path);
}

/* Whether to trust the headers */

/* The address of the connection. X-Forwarded-For is not read, because any client can set it. */
static struct in6_addr peer_of(const http_request *request)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;

    if (peer->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)(const void *)peer)->sin6_addr;
    return hm_mapped_address(((const struct sockaddr_in *)(const void *)peer)->sin_addr);
}

/* An IPv6 network such as ::1/64 spans the mapped form of every IPv4 address, but has none. */
static bool is_in(const hm_network *network, struct in6_addr address)
{
    if (!IN6_IS_ADDR_V4MAPPED(&network->address) && IN6_IS_ADDR_V4MAPPED(&address))
        return false;
    for (int bit = 0; bit < network->bits; bit++)
        if ((network->address.s6_addr[bit / 8] ^ address.s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool is_from_proxy(const http_request *request)
{
    HM_EACH (network, request->server->config->http.sso.proxies)
        if (is_in(network, peer_of(request)))
            return true;
    return false;
}

static bool has_secret(const http_request *request)
{
    const hm_strs *secrets = &request->server->setup->proxy_secrets;
    const char *given = http_header(request, SECRET_HEADER);

    if (!secrets->count || !given)
        return !secrets->count;

    http_digest digest = http_digest_of(hm_str_of(given));
    HM_EACH (secret, *secrets) {
        http_digest wanted = http_digest_of(*secret);

        if (http_digest_is(&wanted, hm_str_of(digest.text)))
            return true;
    }
    return false;
}

bool http_sso_applies(const http_request *request)
{
    return is_from_proxy(request) &&
           hm_str_of(http_header(request, request->server->config->http.sso.user_header)).len &&
           has_secret(request);
}

/* The user */

/* A second header means that the proxy has added its own to the client's. */
static bool read_name(hm_str *out, const http_request *request, hm_error *err)
{
    const char *header = request->server->config->http.sso.user_header;
    size_t count = 0;

    HM_EACH (field, request->headers)
        count += strcasecmp(field->name, header) == 0;
    if (count > 1)
        return hm_fail(err, HTTP_FORBIDDEN, "the request has several %s headers", header);
    *out = hm_str_of(http_header(request, header));

    bool valid = hm_check_actor(*out, err);
    for (size_t i = 0; i < out->len; i++)
        valid = valid && !iscntrl((unsigned char)out->ptr[i]);
    if (!valid)
        return hm_fail(
            err, HTTP_FORBIDDEN,
            "the name in %s must be UTF-8 of at most %d bytes, with no control character", header,
            HM_LONGEST_ACTOR);
    return (!hm_str_is(*out, HTTP_ADMIN) && !hm_str_starts(*out, HM_STR(HTTP_WEBHOOK_CALLER))) ||
           hm_fail(err, HTTP_FORBIDDEN, "the user name \"%s\" is reserved", out->ptr);
}

static bool is_member(const hm_sso_group *group, hm_str groups)
{
    while (groups.len)
        if (hm_str_is(hm_str_trim_blanks(hm_str_cut(&groups, ',')), group->name))
            return true;
    return strcmp(group->name, "*") == 0;
}

static unsigned rights_of(const hm_sso_group *group)
{
    unsigned rights = group->can.count ? 0 : HTTP_RIGHT(READ) | HTTP_RIGHT(ESCALATIONS);
    hm_error ignored;

    HM_EACH (name, group->can)
        http_add_rights(&rights, *name, &ignored);
    return rights;
}

static bool has_role(hm_value roles, const char *role)
{
    HM_EACH_ITEM (known, roles)
        if (hm_str_is(known->string, role))
            return true;
    return false;
}

/* Adds the group's roles to an array. Undefined stands for all roles. */
static void add_roles(hm_value *roles, const hm_sso_group *group, hm_arena *arena)
{
    if (!group->roles.count)
        *roles = hm_undefined();
    HM_EACH (role, group->roles)
        if (roles->type == HM_ARRAY && !has_role(*roles, *role))
            hm_array_push(arena, *roles, hm_text(*role));
}

/* The two lists of roles are apart, so that reading all roles does not allow answering them. */
bool http_sso_identify(http_request *request, hm_error *err)
{
    const hm_sso_config *sso = &request->server->config->http.sso;
    hm_arena *arena = &request->arena;
    hm_str groups = http_header_list(request, sso->groups_header, ",");
    http_caller user = { .sso = true,
                         .roles = hm_array_new(arena),
                         .change_roles = hm_array_new(arena),
                         .expires_ms = hm_wall_ms() + OPEN_REQUEST_MS };

    if (!read_name(&user.name, request, err))
        return false;
    HM_EACH (group, sso->groups) {
        unsigned rights = is_member(group, groups) ? rights_of(group) : 0;

        user.rights |= rights;
        if (rights & HTTP_RIGHT(READ))
            add_roles(&user.roles, group, arena);
        if (rights & HTTP_RIGHT(ESCALATIONS))
            add_roles(&user.change_roles, group, arena);
    }
    if (!user.rights)
        return hm_fail(err, HTTP_FORBIDDEN, "the user \"%s\" is in no group of http.sso.groups",
                       user.name.ptr);
    request->caller = user;
    return true;
}
