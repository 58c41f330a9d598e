//! Agents' conversations, many at once. Each turn is a trace, and each model call repeats the
//! system prompt, the tools and everything said so far.

mod dialects;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fastrand::Rng;
use opentelemetry_proto::tonic::common::v1::KeyValue;

use super::harness::otlp::{Export, Span, of_service};
use super::outbox::Outbox;
use super::prose::Prose;
use super::workload::Kind;
use dialects::{App, Dialect, Message, Tool, ToolCall};

const APPS: usize = 12;
const AT_ONCE: usize = 200;
const STEP_NANOS: u64 = 1_000_000;
const INTERNAL: i32 = 1;
const CLIENT: i32 = 3;

pub struct Conversations {
    rng: Rng,
    prose: Prose,
    apps: Vec<App>,
    /// Each conversation is then one turn of one step, about a picture, so that none is sent twice.
    has_images: bool,
    open: Vec<Conversation>,
    outbox: Outbox,
    now: u64,
    nanos_per_span: u64,
}

struct Conversation {
    id: String,
    app: usize,
    history: Vec<Message>,
    turns_left: usize,
    turn: Option<Turn>,
}

struct Turn {
    trace_id: [u8; 16],
    root_id: [u8; 8],
    start: u64,
    steps_left: usize,
}

impl Conversations {
    /// At least `spans` spans, which start over the `period` before `end_nanos`.
    pub fn new(kind: Kind, seed: u64, spans: u64, period: Duration, end_nanos: u64) -> Self {
        let (mut rng, prose) = (Rng::with_seed(seed), Prose::new());
        let apps = (0..APPS).map(|number| new_app(number, &mut rng, &prose));
        Self {
            apps: apps.collect(),
            rng,
            prose,
            has_images: kind == Kind::Images,
            open: Vec::new(),
            outbox: Outbox::new(APPS, spans, kind.spans_per_request()),
            now: end_nanos - period.as_nanos() as u64,
            nanos_per_span: period.as_nanos() as u64 / spans,
        }
    }

    /// One model call of some conversation, with the tool call that it asks for or the turn's end.
    fn step(&mut self) {
        while self.open.len() < AT_ONCE {
            let turns = self.rng.usize(2..9);
            self.open.push(Conversation {
                id: format!("{:032x}", self.rng.u128(..)),
                app: self.rng.usize(..APPS),
                history: Vec::new(),
                turns_left: if self.has_images { 1 } else { turns },
                turn: None,
            });
        }
        let mut talk = self.open.swap_remove(self.rng.usize(..AT_ONCE));
        let mut turn = talk.turn.take().unwrap_or_else(|| self.begin(&mut talk));
        turn.steps_left -= 1;
        if turn.steps_left > 0 {
            self.call_tool(&mut talk, &turn);
            talk.turn = Some(turn);
        } else {
            self.answer(&mut talk, &turn);
            talk.turns_left -= 1;
        }
        if talk.turns_left > 0 {
            self.open.push(talk);
        }
    }

    fn begin(&mut self, talk: &mut Conversation) -> Turn {
        let question = self.prose.text(&mut self.rng, 40..600);
        let image = self.has_images.then(|| {
            let mut compressed = vec![0; self.rng.usize(20_000..200_000)];
            self.rng.fill(&mut compressed);
            BASE64_STANDARD.encode(compressed)
        });
        talk.history.push(Message::User(question, image));
        let steps = self.rng.usize(1..6);
        Turn {
            trace_id: self.rng.u128(1..).to_be_bytes(),
            root_id: self.rng.u64(1..).to_be_bytes(),
            start: self.now,
            steps_left: if self.has_images { 1 } else { steps },
        }
    }

    fn call_tool(&mut self, talk: &mut Conversation, turn: &Turn) {
        let tools = &self.apps[talk.app].tools;
        let call = ToolCall {
            id: format!("call_{:024x}", self.rng.u128(..1 << 96)),
            name: tools[self.rng.usize(..tools.len())].name.clone(),
            query: self.prose.text(&mut self.rng, 20..200),
        };
        self.call_model(talk, turn, Message::Call(call.clone()));
        let result = self.prose.text(&mut self.rng, 200..5000);
        let attributes = self.apps[talk.app].of_tool(&call, &result);
        let span = self.child(turn, format!("execute_tool {}", call.name), attributes);
        self.outbox.push(talk.app, span);
        talk.history.push(Message::Result(call, result));
    }

    fn answer(&mut self, talk: &mut Conversation, turn: &Turn) {
        let answer = self.prose.text(&mut self.rng, 100..2000);
        let attributes = self.apps[talk.app].of_turn(&talk.id, &answer);
        self.call_model(talk, turn, Message::Answer(answer));
        let root = Span {
            span_id: turn.root_id.into(),
            parent_span_id: Vec::new(),
            start_time_unix_nano: turn.start,
            ..self.child(turn, "invoke_agent".into(), attributes)
        };
        self.outbox.push(talk.app, root);
    }

    fn call_model(&mut self, talk: &mut Conversation, turn: &Turn, reply: Message) {
        let attributes = self.apps[talk.app].of_call(&talk.id, &talk.history, &reply);
        let span = self.child(turn, "chat large-2".into(), attributes);
        let kind = CLIENT;
        self.outbox.push(talk.app, Span { kind, ..span });
        talk.history.push(reply);
    }

    fn child(&mut self, turn: &Turn, name: String, attributes: Vec<KeyValue>) -> Span {
        self.now += self.nanos_per_span;
        Span {
            trace_id: turn.trace_id.into(),
            span_id: self.rng.u64(1..).to_be_bytes().into(),
            parent_span_id: turn.root_id.into(),
            name,
            kind: INTERNAL,
            start_time_unix_nano: self.now,
            end_time_unix_nano: self.now + self.rng.u64(1..STEP_NANOS),
            attributes,
            ..Span::default()
        }
    }
}

fn new_app(number: usize, rng: &mut Rng, prose: &Prose) -> App {
    let tools = (0..rng.usize(4..16)).map(|tool| Tool {
        name: format!("tool_{number}_{tool}"),
        description: prose.text(rng, 150..700),
    });
    App {
        dialect: Dialect::ALL[number % Dialect::ALL.len()],
        tools: tools.collect(),
        system: prose.text(rng, 1500..8000),
    }
}

impl Iterator for Conversations {
    type Item = Export;

    fn next(&mut self) -> Option<Export> {
        while !self.outbox.is_done() {
            let Some((app, spans)) = self.outbox.take() else {
                self.step();
                continue;
            };
            let resource_spans = vec![of_service(&format!("agent-{app}"), spans)];
            return Some(Export { resource_spans });
        }
        None
    }
}
