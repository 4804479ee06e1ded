"""usage: sdk.py (chat | responses | messages) (streamed | plain)

Runs a tool loop with the vendor's SDK against $BASE, replaying each reply whole, and prints the final text.
Each SDK takes about a second to import, so only the one in use is.
"""

import os
import sys
from typing import Any

BASE = os.environ["BASE"]
SCHEMA = {"type": "object", "properties": {}}
RESULT = "simulated tool ran"
MOST_TURNS = 4


def chat(history: list[Any], streamed: bool) -> str | None:
    import openai

    api = openai.OpenAI(base_url=f"{BASE}/v1", api_key="dummy", max_retries=0).chat.completions
    tool = {"type": "function", "function": {"name": "get_time", "parameters": SCHEMA}}
    request = {"model": "default", "messages": history, "tools": [tool], "reasoning_effort": "low"}
    if streamed:
        with api.stream(**request) as stream:
            message = stream.get_final_completion().choices[0].message
    else:
        message = api.create(**request).choices[0].message
    if not message.tool_calls:
        return str(message.content)
    calls = [
        {"id": call.id, "type": "function", "function": call.function.model_dump(include={"name", "arguments"})}
        for call in message.tool_calls
    ]
    history.append({"role": "assistant", "content": message.content, "tool_calls": calls})
    history.extend({"role": "tool", "tool_call_id": call["id"], "content": RESULT} for call in calls)
    return None


def responses(history: list[Any], streamed: bool) -> str | None:
    import openai

    api = openai.OpenAI(base_url=f"{BASE}/v1", api_key="dummy", max_retries=0).responses
    tool = {"type": "function", "name": "get_time", "parameters": SCHEMA}
    request = {"model": "default", "input": history, "tools": [tool], "reasoning": {"effort": "low"}}
    if streamed:
        with api.stream(**request) as stream:
            response = stream.get_final_response()
    else:
        response = api.create(**request)
    calls = [item for item in response.output if item.type == "function_call"]
    if not calls:
        return str(response.output_text)
    history.extend(response.output)
    history.extend({"type": "function_call_output", "call_id": call.call_id, "output": RESULT} for call in calls)
    return None


def messages(history: list[Any], streamed: bool) -> str | None:
    import anthropic

    api = anthropic.Anthropic(base_url=BASE, api_key="dummy", max_retries=0).messages
    tool = {"name": "get_time", "input_schema": SCHEMA}
    request = {"model": "default", "max_tokens": 4096, "messages": history, "tools": [tool]}
    if streamed:
        with api.stream(**request) as stream:
            message = stream.get_final_message()
    else:
        message = api.create(**request)
    calls = [block for block in message.content if block.type == "tool_use"]
    if not calls:
        return "".join(block.text for block in message.content if block.type == "text")
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT} for call in calls]
    history.extend([{"role": "assistant", "content": message.content}, {"role": "user", "content": results}])
    return None


def main(wire: str, mode: str) -> None:
    turn = {"chat": chat, "responses": responses, "messages": messages}[wire]
    history: list[Any] = [{"role": "user", "content": "What time is it?"}]
    for _ in range(MOST_TURNS):
        if (text := turn(history, {"streamed": True, "plain": False}[mode])) is not None:
            print(text)
            return
    sys.exit(f"no final text after {MOST_TURNS} turns")


if __name__ == "__main__":
    main(*sys.argv[1:])
