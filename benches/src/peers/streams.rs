//! The stream adapters that tickwheel shares with tokio-stream.

use std::time::Duration;

use tokio_stream::Stream;

use super::timers::{Tickwheel, Tokio};
use crate::suite::{Entrant, Role};

pub const TOKIO_STREAM: Entrant<Tokio> = Entrant::new(Role::Peer, "tokio-stream");

pub trait Adapters: 'static {
    fn timeout(items: impl Stream<Item: Send> + Send, gap: Duration) -> impl Stream + Send;
    fn throttle(items: impl Stream<Item: Send> + Send, gap: Duration) -> impl Stream + Send;
    fn chunks_timeout<S: Stream<Item: Send> + Send>(
        items: S,
        most: usize,
        linger: Duration,
    ) -> impl Stream<Item = Vec<S::Item>> + Send;
}

macro_rules! adapters {
    ($library:ident, $package:ident) => {
        impl Adapters for $library {
            fn timeout(items: impl Stream<Item: Send> + Send, gap: Duration) -> impl Stream + Send {
                $package::StreamExt::timeout(items, gap)
            }

            fn throttle(
                items: impl Stream<Item: Send> + Send,
                gap: Duration,
            ) -> impl Stream + Send {
                $package::StreamExt::throttle(items, gap)
            }

            fn chunks_timeout<S: Stream<Item: Send> + Send>(
                items: S,
                most: usize,
                linger: Duration,
            ) -> impl Stream<Item = Vec<S::Item>> + Send {
                $package::StreamExt::chunks_timeout(items, most, linger)
            }
        }
    };
}

adapters!(Tickwheel, tickwheel);
adapters!(Tokio, tokio_stream);
