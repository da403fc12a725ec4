//! What the loop and a guardian say to each other.
//!
//! The guardian's arguments carry an [`Order`]. Its standard input, the *lifeline*, carries the
//! child's input; one more byte means "stop now", and the end of the pipe means that the loop has
//! gone. Its standard output carries [`Report`]s.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Exit, Stream};

/// The first argument of a guardian.
pub const FLAG: &str = "--as-guardian";
pub const STOP: &[u8] = b"!";
/// The most output that one report carries.
pub const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Debug, PartialEq)]
pub struct Order {
    pub patience: Duration,
    pub input_bytes: usize,
    pub program: OsString,
    pub args: Vec<OsString>,
}

impl Order {
    pub fn into_args(self) -> impl Iterator<Item = OsString> {
        let numbers = [self.patience.as_millis().to_string(), self.input_bytes.to_string()];
        numbers.into_iter().map(OsString::from).chain([self.program]).chain(self.args)
    }

    pub fn from_args(mut args: impl Iterator<Item = OsString>) -> Option<Self> {
        Some(Self {
            patience: Duration::from_millis(args.next()?.to_str()?.parse().ok()?),
            input_bytes: args.next()?.to_str()?.parse().ok()?,
            program: args.next()?,
            args: args.collect(),
        })
    }
}

/// On the wire: a tag, a number, and for output as many bytes as the number says.
#[derive(Debug, PartialEq)]
pub enum Report<'a> {
    Started {
        pid: i32,
    },
    NotStarted {
        errno: i32,
    },
    Output(Stream, &'a [u8]),
    /// The child has ended, and so has everything that it started.
    Ended(Exit),
}

impl<'a> Report<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let (tag, number, bytes): (u8, i32, &[u8]) = match *self {
            Self::Started { pid } => (b'p', pid, &[]),
            Self::NotStarted { errno } => (b'n', errno, &[]),
            Self::Output(Stream::Stdout, bytes) => (b'o', bytes.len() as i32, bytes),
            Self::Output(Stream::Stderr, bytes) => (b'e', bytes.len() as i32, bytes),
            Self::Ended(Exit::Code(code)) => (b'c', code, &[]),
            Self::Ended(Exit::Signal(signal)) => (b's', signal, &[]),
            Self::Ended(Exit::TimedOut | Exit::Idle) => (b't', 0, &[]),
        };
        [&[tag], number.to_be_bytes().as_slice(), bytes].concat()
    }

    pub async fn read(
        from: &mut (impl AsyncRead + Unpin),
        buffer: &'a mut [u8],
    ) -> io::Result<Self> {
        let (tag, number) = (from.read_u8().await?, from.read_i32().await?);
        let stream = match tag {
            b'p' => return Ok(Self::Started { pid: number }),
            b'n' => return Ok(Self::NotStarted { errno: number }),
            b'c' => return Ok(Self::Ended(Exit::Code(number))),
            b's' => return Ok(Self::Ended(Exit::Signal(number))),
            b't' => return Ok(Self::Ended(Exit::TimedOut)),
            b'o' => Stream::Stdout,
            b'e' => Stream::Stderr,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        let bytes = buffer.get_mut(..number as usize).ok_or(io::ErrorKind::InvalidData)?;
        from.read_exact(bytes).await?;
        Ok(Self::Output(stream, bytes))
    }
}
