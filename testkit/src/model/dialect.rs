//! One turn in each provider's wire format: as a whole response, and as a stream of events.

use serde_json::{Value, json};

use super::step::Turn;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Anthropic,
    Responses,
    Chat,
    Gemini,
}

impl Dialect {
    pub fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/messages", Self::Anthropic),
            ("/responses", Self::Responses),
            ("/chat/completions", Self::Chat),
            (":generateContent", Self::Gemini),
            (":streamGenerateContent", Self::Gemini),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, dialect)| dialect)
    }

    /// `n` makes the reply's ids unique.
    pub fn render(self, n: usize, model: &str, turn: &Turn) -> (Value, Vec<Value>) {
        match self {
            Self::Anthropic => anthropic(n, model, turn),
            Self::Responses => responses(n, model, turn),
            Self::Chat => chat(n, model, turn),
            Self::Gemini => gemini(model, turn),
        }
    }
}

fn anthropic(n: usize, model: &str, turn: &Turn) -> (Value, Vec<Value>) {
    let tool_use = |name, input| json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": name, "input": input});
    let (block, start, delta, stop) = match turn {
        Turn::Text(text) => (
            json!({"type": "text", "text": text}),
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Turn::Call(name, input) => (
            tool_use(name, input.clone()),
            tool_use(name, json!({})),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let message = |content: Value, stop: Option<&str>, output: u64| {
        json!({
            "id": format!("msg_{n}"), "type": "message", "role": "assistant", "model": model,
            "content": content, "stop_reason": stop,
            "usage": {"input_tokens": 800, "cache_read_input_tokens": 200, "output_tokens": output},
        })
    };
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), None, 1)}),
        json!({"type": "content_block_start", "index": 0, "content_block": start}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ];
    (message(json!([block]), Some(stop), 50), events)
}

fn responses(n: usize, model: &str, turn: &Turn) -> (Value, Vec<Value>) {
    let call_id = format!("call_{n}");
    let item = match turn {
        Turn::Text(text) => json!({
            "type": "message", "id": format!("msg_{n}"), "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        Turn::Call(name, Value::String(input)) => json!({
            "type": "custom_tool_call", "id": format!("ctc_{n}"), "call_id": call_id,
            "name": name, "input": input,
        }),
        Turn::Call(name, arguments) => json!({
            "type": "function_call", "id": format!("fc_{n}"), "call_id": call_id,
            "name": name, "arguments": arguments.to_string(),
        }),
    };
    let whole = json!({
        "id": format!("resp_{n}"), "model": model, "status": "completed", "output": [item],
        "usage": {
            "input_tokens": 1000, "input_tokens_details": {"cached_tokens": 200},
            "output_tokens": 50, "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 1050,
        },
    });
    let events = vec![
        json!({"type": "response.created", "response": {"id": whole["id"]}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    (whole, events)
}

fn chat(n: usize, model: &str, turn: &Turn) -> (Value, Vec<Value>) {
    let (message, stop) = match turn {
        Turn::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Turn::Call(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": format!("call_{n}"), "type": "function", "function": function});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let usage = json!({
        "prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 200},
        "completion_tokens": 50, "total_tokens": 1050,
    });
    let wrap = |object: &str, choice: Value, usage: &Value| {
        json!({
            "id": format!("chatcmpl-{n}"), "object": object, "created": 1, "model": model,
            "choices": [choice], "usage": usage,
        })
    };
    let chunk = "chat.completion.chunk";
    let events = vec![
        wrap(chunk, json!({"index": 0, "delta": message, "finish_reason": null}), &Value::Null),
        wrap(chunk, json!({"index": 0, "delta": {}, "finish_reason": stop}), &usage),
        "[DONE]".into(),
    ];
    (
        wrap(
            "chat.completion",
            json!({"index": 0, "message": message, "finish_reason": stop}),
            &usage,
        ),
        events,
    )
}

fn gemini(model: &str, turn: &Turn) -> (Value, Vec<Value>) {
    let part = match turn {
        Turn::Text(text) => json!({"text": text}),
        Turn::Call(name, arguments) => json!({"functionCall": {"name": name, "args": arguments}}),
    };
    let whole = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": 1000, "cachedContentTokenCount": 200,
            "candidatesTokenCount": 50, "totalTokenCount": 1050,
        },
    });
    (whole.clone(), vec![whole])
}
