//! The one client behind the routing judge, the classifier and `turnout eval`.

mod answer;
mod breaker;
mod question;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;
use turnout_signals::{Brief, Protocol};
use turnout_wire::{Dialect, ModelTraits, Operation, Reply, ReplyHead, Request, Step, Target, Usage, Wire};
use url::Url;

pub use answer::Answer;
pub use breaker::Breaker;
pub use question::RUBRIC_VERSION;

const LARGEST_REPLY: usize = 1 << 20;

pub struct Judge {
    pub protocol: Protocol,
    pub client: reqwest::Client,
    pub base_url: Url,
    /// Its key among them.
    pub headers: BTreeMap<String, String>,
    pub model: String,
    pub wire: Wire,
    pub dialect: Dialect,
    pub traits: ModelTraits,
}

/// One call to a judge.
#[derive(Clone, Debug, PartialEq)]
pub struct Hearing {
    /// An error is a class, never a provider's message, which could quote the prompt or the key.
    pub answer: Result<Answer, &'static str>,
    /// 0 if no response came.
    pub status: u16,
    pub usage: Option<Usage>,
    /// In dollars, where the provider states it.
    pub stated_cost: Option<f64>,
    pub latency: Duration,
}

impl Hearing {
    pub fn failed(error: &'static str) -> Self {
        Self { answer: Err(error), status: 0, usage: None, stated_cost: None, latency: Duration::ZERO }
    }
}

impl Judge {
    /// For an OpenAI-compatible server that no configuration describes.
    pub fn at(protocol: Protocol, client: reqwest::Client, base_url: Url, model: String, key: Option<&str>) -> Self {
        let headers = key.map(|key| ("authorization".to_owned(), format!("Bearer {key}"))).into_iter().collect();
        let (wire, dialect, traits) = Default::default();
        Self { protocol, client, base_url, headers, model, wire, dialect, traits }
    }

    /// Makes exactly one attempt.
    pub async fn ask(&self, brief: &Brief, deadline: Duration) -> Hearing {
        let (started, mut hearing) = (Instant::now(), Hearing::failed("deadline"));
        match tokio::time::timeout(deadline, self.hear(brief, &mut hearing)).await {
            Ok(answer) => hearing.answer = answer,
            // A provider bills for a prompt that it was too slow to answer.
            Err(_) => hearing.usage = Some(question::estimate(self, brief)),
        }
        Hearing { latency: started.elapsed(), ..hearing }
    }

    async fn hear(&self, brief: &Brief, hearing: &mut Hearing) -> Result<Answer, &'static str> {
        let question = question::body(self, brief).to_string().into_bytes();
        let base = self.base_url.path().trim_end_matches('/');
        let root = base.trim_suffix("/v1");
        let reply = match self.protocol {
            Protocol::SystemOne => self.post(&format!("{base}/systemone"), [], question, hearing).await?,
            Protocol::Service => self.post(&format!("{root}/classify"), [], question, hearing).await?,
            Protocol::Chat { .. } => self.chat(base, question, hearing).await?,
        };
        if !(200..300).contains(&hearing.status) {
            return Err("http_error");
        }
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        hearing.stated_cost = reply["usage"]["cost"].as_f64().filter(|dollars| *dollars >= 0.0);
        let stated =
            |input| Usage { input, output: reply["usage"]["output_tokens"].as_u64().unwrap_or(0), ..Usage::default() };
        hearing.usage = (hearing.usage.or(reply["usage"]["input_tokens"].as_u64().map(stated)))
            .or_else(|| Some(question::estimate(self, brief)));
        Answer::read(self.protocol, &reply).ok_or("unparseable")
    }

    /// The question and the answer are Chat, and are translated as any caller's would be.
    async fn chat(&self, base: &str, question: Vec<u8>, hearing: &mut Hearing) -> Result<Vec<u8>, &'static str> {
        let request = Request::scan(Operation::Chat, question).map_err(|_| "untranslatable")?;
        let target = Target {
            wire: self.wire,
            dialect: self.dialect,
            model: &self.model,
            traits: &self.traits,
            passthrough: false,
            issuer: "00000000",
            takes_untagged: true,
            previous_response_id: None,
        };
        let prepared = request.prepare(&target).map_err(|_| "untranslatable")?;
        let body = prepared.body.pieces(&request).collect::<Vec<_>>().concat();
        let headers = prepared.headers(&[]).into_iter().map(|(name, value)| (name.to_owned(), value.into_owned()));
        let headers: Vec<_> = headers.collect();
        let body = self.post(&format!("{base}{}", prepared.path), headers, body, hearing).await?;
        let head = ReplyHead { status: hearing.status, content_type: "application/json", content_encoding: "" };
        let mut reply = Reply::new(prepared.reply, &head, None);
        let step = reply.feed(&body, true);
        hearing.usage = reply.usage();
        Ok(if let Step::Send(translated) = step { translated } else { body })
    }

    async fn post(
        &self,
        path: &str,
        headers: impl IntoIterator<Item = (String, String)>,
        body: Vec<u8>,
        hearing: &mut Hearing,
    ) -> Result<Vec<u8>, &'static str> {
        let mut url = self.base_url.clone();
        url.set_path(path);
        let json = ("content-type".to_owned(), "application/json".to_owned());
        let headers: BTreeMap<_, _> = [json].into_iter().chain(headers).chain(self.headers.clone()).collect();
        let request = headers.iter().fold(self.client.post(url), |request, (name, value)| request.header(name, value));
        let mut response = request.body(body).send().await.map_err(|_| "network_error")?;
        hearing.status = response.status().as_u16();
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|_| "network_error")? {
            reply.extend_from_slice(&chunk);
            if reply.len() > LARGEST_REPLY {
                return Err("unparseable");
            }
        }
        Ok(reply)
    }
}
