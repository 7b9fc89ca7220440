"""The Python workflow that tests/releases/record parks: one step has ended, and one waits."""

import asyncio

from hotmesh import Client, Worker, activity, workflow


@activity.defn
def python_echo(data: dict[str, int]) -> dict[str, int]:
    return data


@workflow.defn
async def python_function(data: dict[str, int]) -> dict[str, int]:
    first = await workflow.execute_activity(python_echo, data)
    await workflow.condition("python")
    return first


async def main() -> None:
    client = await Client.connect(app="kept")
    await Worker(client, workflows=[python_function], activities=[python_echo]).run()


asyncio.run(main())
