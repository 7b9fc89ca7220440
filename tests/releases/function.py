"""The workflow that tests/releases/record parks: one step that has ended, and one that waits."""

from hotmesh_flow import Flow, Json, serve, workflow


@workflow
def function(flow: Flow, data: Json) -> Json:
    first = flow.activity("served", data).result()
    if data["wait"] == "condition":
        flow.condition("go").result()
    elif data["wait"] == "sleep":
        flow.sleep("10s").result()
    elif data["wait"] == "signalled":
        flow.activity("idle", data).result()
        flow.condition("early").result()
    else:
        flow.activity("idle", data).result()
    return {"n": first["n"]}


@workflow
def built(flow: Flow, data: Json) -> Json:
    return flow.activity("idle", data).result()


serve()
