//! This end of a thread's connection.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use bytemuck::Pod;

use crate::cuda::protocol::{Greeting, Message, Request, request};

pub struct Link(Arc<UnixStream>);

pub enum Answer {
    Value(u64),
    /// A host function calls CUDA before it returns.
    Call(Box<Message>),
}

impl Link {
    pub(super) fn new(socket: Arc<UnixStream>) -> Self {
        Self(socket)
    }

    fn read<T: Pod>(&mut self) -> io::Result<T> {
        let mut value = T::zeroed();
        (&*self.0).read_exact(bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub(super) fn greeting(&mut self) -> io::Result<Greeting> {
        self.read()
    }

    pub(super) fn receive(&mut self) -> io::Result<Message> {
        self.read()
    }

    pub fn send(&mut self, request: Request) -> io::Result<()> {
        (&*self.0).write_all(bytemuck::bytes_of(&request))
    }

    pub fn answer(&mut self) -> io::Result<Answer> {
        Ok(match self.receive()? {
            [0, value, ..] => Answer::Value(value),
            message => Answer::Call(Box::new(message)),
        })
    }

    pub fn finish_call(&mut self, value: u64) -> io::Result<()> {
        self.send([request::RETURN, value, 0, 0, 0])
    }
}
