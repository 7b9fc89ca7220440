/*
 * /openapi.json: the paths come from the table of routes, and the rest from schemas.json.
 *
 * That file is the document without its paths, and with two members that are not served.
 * "x-routes" has an entry for each route's name, and "x-escalations" one for each operation:
 *
 *     body, result   schemas. They are JSON, unless the route's row names a media type.
 *     events         in place of a result: a schema for the name of each server-sent event
 *     parameters     headers that the route reads
 *     also           other statuses that come with the result, each with its description
 */
#include "supervisor/http/api/batch.h"
#include "supervisor/http/api/idempotency.h"
#include "supervisor/http/api/routes.h"

#include <ctype.h>

static const unsigned char schemas_json[] = {
#include "supervisor/http/api/schemas.inc"
    '\0'
};

/* Returns the object's member, and creates it if it is missing. */
static hm_value child_object(hm_arena *arena, hm_value object, const char *key)
{
    if (hm_get(object, key).type != HM_OBJECT)
        hm_set(arena, object, key, hm_object_new(arena));
    return hm_get(object, key);
}

static hm_value reference(hm_arena *arena, const char *section, const char *name)
{
    hm_value value = hm_object_new(arena);

    hm_set(arena, value, "$ref", hm_string(hm_format(arena, "#/components/%s/%s", section, name)));
    return value;
}

static hm_value set_content(hm_arena *arena, hm_value object, const char *type, hm_value schema)
{
    hm_value media = child_object(arena, child_object(arena, object, "content"),
                                  type && strchr(type, '/') ? type : HTTP_JSON);

    hm_set(arena, media, "schema", schema);
    return media;
}

/* Returns the parameter's schema, for the caller to refine. */
static hm_value add_parameter(hm_arena *arena, hm_value list, hm_str name, const char *place,
                              bool required, const char *summary)
{
    hm_value parameter = hm_object_new(arena), schema = child_object(arena, parameter, "schema");

    hm_set(arena, parameter, "name", hm_string(name));
    hm_set(arena, parameter, "in", hm_text(place));
    hm_set(arena, parameter, "required", hm_boolean(required));
    hm_set(arena, parameter, "description", hm_text(summary));
    hm_set(arena, schema, "type", hm_text("string"));
    hm_array_push(arena, list, parameter);
    return schema;
}

/* Describes the parameter's value in a query or, with `in_body`, as JSON. */
static void set_type(hm_arena *arena, hm_value schema, const op_param *param, bool in_body)
{
    hm_set(arena, schema, "type", hm_text(in_body && param->type == OP_JSON ? "object" : "string"));
    if (param->type == OP_FLAG)
        hm_set(arena, schema, "type", hm_text("boolean"));
    if (param->type == OP_DURATION) {
        hm_set(arena, schema, "type", hm_json_read(HM_STR("[\"number\", \"string\"]"), arena));
        hm_set(arena, schema, "description", hm_text("seconds, or text such as 5m"));
    }
    if (param->type == OP_DECIMAL) {
        hm_set(arena, schema, "type", hm_text("number"));
        hm_set(arena, schema, "minimum", hm_number((double)param->min / 1000));
        hm_set(arena, schema, "maximum", hm_number((double)param->max / 1000));
    }
    if (param->type == OP_INTEGER) {
        hm_set(arena, schema, "type", hm_text("integer"));
        hm_set(arena, schema, "minimum", hm_number((double)param->min));
        hm_set(arena, schema, "maximum", hm_number((double)op_http_max(param)));
    }
}

static void add_query(hm_arena *arena, hm_value list, op_param_id id, const char *route,
                      bool required)
{
    set_type(arena,
             add_parameter(arena, list, hm_str_of(op_params[id].name), "query", required,
                           op_param_summary(id, route)),
             &op_params[id], false);
}

/* An entry of a batch takes the parameters of a single start. */
static void complete_new_job(hm_arena *arena, hm_value document)
{
    hm_value schema = hm_get(hm_get(hm_get(document, "components"), "schemas"), "NewJob");
    const uint8_t *params = http_route_named("start")->params;

    for (int id = 0; id < PARAM_COUNT; id++) {
        if (!op_lists(params, id))
            continue;

        hm_value member = child_object(arena, hm_get(schema, "properties"), op_params[id].name);
        hm_set(arena, member, "description", hm_text(op_param_summary(id, "start")));
        set_type(arena, member, &op_params[id], true);
    }
}

static hm_value operation_names(hm_arena *arena)
{
    hm_value names = hm_array_new(arena);

    for (const http_operation *operation = http_operations; operation->name; operation++)
        hm_array_push(arena, names, hm_text(operation->name));
    return names;
}

static hm_value parameters_of(hm_arena *arena, const http_route *route, hm_value entry)
{
    hm_value list = hm_array_new(arena);

    for (const char *brace = route->path; (brace = strchr(brace, '{')); brace++) {
        hm_str name = { brace + 1, strcspn(brace + 1, "}") };
        hm_value schema = add_parameter(arena, list, name, "path", true, NULL);

        if (hm_str_is(name, "operation"))
            hm_set(arena, schema, "enum", operation_names(arena));
    }
    for (int id = 0; id < PARAM_COUNT; id++)
        if (op_lists(route->params, id))
            add_query(arena, list, id, route->name, op_lists(route->required_params, id));
    if (http_takes_key(route))
        hm_array_push(arena, list, reference(arena, "parameters", "IdempotencyKey"));
    HM_EACH_ITEM (header, hm_get(entry, "parameters"))
        hm_array_push(arena, list, *header);
    return list;
}

static hm_value response_of(hm_arena *arena, const http_route *route, hm_value entry,
                            hm_value description)
{
    hm_value response = hm_object_new(arena), events = hm_get(entry, "events");

    hm_set(arena, response, "description", description);
    if (events.type == HM_UNDEFINED) {
        set_content(arena, response, route->result, hm_get(entry, "result"));
        return response;
    }

    hm_value media = set_content(arena, response, HTTP_EVENTS, hm_undefined());
    hm_set(arena, child_object(arena, media, "schema"), "type", hm_text("string"));
    hm_set(arena, media, "x-events", events);
    return response;
}

static hm_value responses_of(hm_arena *arena, const http_route *route, hm_value entry)
{
    hm_value responses = hm_object_new(arena);

    hm_set(arena, responses, "200", response_of(arena, route, entry, hm_text("done")));
    HM_EACH_MEMBER (other, hm_get(entry, "also"))
        hm_object_set(arena, responses, other->key, response_of(arena, route, entry, other->value));
    hm_set(arena, responses, "default", reference(arena, "responses", "Refusal"));
    return responses;
}

static hm_value describe_route(hm_arena *arena, hm_value paths, const http_route *route,
                               http_access access, hm_value entry)
{
    static const char *const rights[] = {
        [HTTP_READ] = "read",
        [HTTP_START] = "start",
        [HTTP_WAIT] = "read or start",
        [HTTP_SIGNAL] = "signal",
        [HTTP_WORK] = "work",
        [HTTP_OPERATE] = "operate",
        [HTTP_DEPLOY] = "deploy",
        [HTTP_ANY_TOKEN] = "any",
        [HTTP_TOKEN_OPTIONAL] = "any",
        [HTTP_OPEN] = "open",
        [HTTP_ESCALATIONS] = "read or escalations",
    };
    char *method = (char *)hm_arena_copy(arena, hm_str_of(route->method)).ptr;

    if (access == HTTP_ESCALATIONS && strcmp(method, "GET") == 0)
        access = HTTP_READ;
    for (char *c = method; *c; c++)
        *c = (char)tolower(*c);

    hm_value operation = child_object(arena, child_object(arena, paths, route->path), method);
    hm_set(arena, operation, "operationId", hm_text(route->name));
    hm_set(arena, operation, "summary", hm_text(route->summary));
    hm_set(arena, operation, "x-access", hm_text(rights[access]));
    if (access == HTTP_OPEN)
        hm_set(arena, operation, "security", hm_array_new(arena));
    hm_set(arena, operation, "parameters", parameters_of(arena, route, entry));
    if (hm_get(entry, "body").type != HM_UNDEFINED)
        set_content(arena, child_object(arena, operation, "requestBody"), route->body,
                    hm_get(entry, "body"));
    hm_set(arena, operation, "responses", responses_of(arena, route, entry));
    return operation;
}

/* Each operation gets a path of its own. "x-route" names the one route that serves them all. */
static void describe_escalations(hm_arena *arena, hm_value document, const http_server *server)
{
    const http_route *shared = http_route_named("escalation");

    for (const http_operation *each = http_operations; each->name; each++) {
        hm_value entry = hm_get(hm_get(document, "x-escalations"), each->name);
        http_route route = *shared;

        route.path = hm_format(arena, "/v1/escalations/%s", each->name).ptr;
        route.name = hm_format(arena, "escalation-%s", each->name).ptr;
        route.summary = hm_as_str(hm_get(entry, "summary")).ptr;
        hm_set(arena,
               describe_route(arena, hm_get(document, "paths"), &route,
                              http_access_of(shared, server), entry),
               "x-route", hm_text(shared->name));
    }
}

bool http_openapi(http_request *request, hm_error *err)
{
    hm_arena *arena = &request->arena;
    hm_value document;

    if (!hm_json_parse(&document, hm_str_of((const char *)schemas_json), arena, err))
        return false;
    hm_set(arena, child_object(arena, document, "info"), "version", hm_text(hm_version()));
    for (const http_route *route = http_routes; route->path; route++)
        describe_route(arena, hm_get(document, "paths"), route,
                       http_access_of(route, request->server),
                       hm_get(hm_get(document, "x-routes"), route->name));
    describe_escalations(arena, document, request->server);
    complete_new_job(arena, document);
    hm_set(arena, document, "x-routes", hm_undefined());
    hm_set(arena, document, "x-escalations", hm_undefined());
    return http_result(request, document);
}
