//! A subscription whose unread messages take little more memory than they did on the wire.
//!
//! Flow control lets a server send 32 MiB ahead, and a spec's parsed headers take eight times the size of their text.

use std::collections::VecDeque;

use async_nats::{HeaderMap, HeaderName, HeaderValue, Message, Subscriber};
use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt};
use tokio::task::coop;

/// A backlog this short is not worth packing.
const KEPT_AS_RECEIVED: usize = 256;
/// Further messages stay with the client, which bounds them even where there is no flow control.
const MAX_UNREAD: usize = 1 << 16;

pub(super) struct Inbox<S = Subscriber> {
    subscription: S,
    unread: VecDeque<Unread>,
}

/// A message, and its headers if those were taken out of it.
struct Unread(Message, Option<Box<str>>);

impl<S: Stream<Item = Message> + Unpin> Inbox<S> {
    pub(super) fn new(subscription: S) -> Self {
        Self { subscription, unread: VecDeque::new() }
    }

    /// Whether all that had arrived at the last call of [`Self::next`] has been read.
    pub(super) fn is_read(&self) -> bool {
        self.unread.is_empty()
    }

    /// `None` once the subscription has ended. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Option<Message> {
        coop::consume_budget().await;
        while self.unread.len() < MAX_UNREAD
            && let Some(Some(mut message)) = coop::unconstrained(self.subscription.next()).now_or_never()
        {
            // A slice of the client's read buffer would keep all of it alive.
            message.payload = Bytes::copy_from_slice(&message.payload);
            let headers = message.headers.take_if(|_| self.unread.len() >= KEPT_AS_RECEIVED);
            self.unread.push_back(Unread(message, headers.as_ref().map(pack)));
        }
        if let Some(Unread(message, packed)) = self.unread.pop_front() {
            return Some(Message { headers: packed.as_deref().map(unpack).or(message.headers), ..message });
        }
        self.unread.shrink_to(KEPT_AS_RECEIVED);
        let message = self.subscription.next().await?;
        Some(Message { payload: Bytes::copy_from_slice(&message.payload), ..message })
    }
}

/// No name holds a colon, and no value a line break.
fn pack(headers: &HeaderMap) -> Box<str> {
    let pairs = headers.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
    pairs.flat_map(|(name, value)| [name.as_ref(), ":", value.as_str(), "\n"]).collect::<String>().into()
}

fn unpack(packed: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in packed.split('\n').filter_map(|line| line.split_once(':')) {
        if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>()) {
            headers.append(name, value);
        }
    }
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(number: usize) -> Message {
        let mut headers = HeaderMap::new();
        for (name, value) in [("KV-Operation", "DEL"), ("Twice", "b:ü"), ("Twice", "a"), ("Nats-Msg-Id", "")] {
            headers.append(name, value);
        }
        Message {
            subject: format!("key.{number}").into(),
            reply: None,
            payload: number.to_string().into(),
            headers: [None, Some(HeaderMap::new()), Some(headers)][number % 3].clone(),
            status: None,
            description: None,
            length: 0,
        }
    }

    #[tokio::test]
    async fn a_backlog_is_packed_and_comes_back_whole_and_in_order() {
        let sent: Vec<_> = (0..2 * KEPT_AS_RECEIVED).map(message).collect();
        let mut inbox = Inbox::new(futures::stream::iter(sent.clone()));
        let mut received = vec![inbox.next().await.unwrap()];
        assert!(inbox.unread.iter().skip(KEPT_AS_RECEIVED).all(|Unread(message, _)| message.headers.is_none()));
        while let Some(message) = inbox.next().await {
            received.push(message);
        }
        let parts = |messages: Vec<Message>| messages.into_iter().map(|it| (it.subject, it.headers, it.payload));
        assert!(parts(received).eq(parts(sent)));
    }
}
