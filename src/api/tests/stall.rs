//! The deadline on a peer that has stopped reading. Time is paused.

use std::io::ErrorKind;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter, duplex};
use tokio::time::{Instant, sleep, timeout};

use crate::api::stall::CutWhenStalled;

#[tokio::test(start_paused = true)]
async fn a_peer_may_read_slowly_but_not_pause_for_fifteen_seconds() {
    let (socket, mut peer) = duplex(1);
    let (mut socket, began) = (CutWhenStalled::new(socket), Instant::now());
    let reading = async {
        for expected in *b"ab" {
            sleep(Duration::from_secs(14)).await;
            let read = timeout(Duration::from_secs(1), peer.read_u8()).await;
            assert_eq!(read.unwrap().unwrap(), expected);
        }
    };
    let (written, ()) = tokio::join!(socket.write_all(b"abcd"), reading);
    assert_eq!(written.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(began.elapsed().as_secs(), 14 + 14 + 15);
}

#[tokio::test(start_paused = true)]
async fn everything_else_reaches_the_socket() {
    let (socket, mut peer) = duplex(8);
    let mut socket = CutWhenStalled::new(BufWriter::new(socket));
    let talk = async {
        peer.write_u8(1).await?;
        assert_eq!(socket.read_u8().await?, 1);
        socket.write_u8(2).await?;
        socket.flush().await?;
        assert_eq!(peer.read_u8().await?, 2);
        socket.shutdown().await?;
        peer.read(&mut [0]).await
    };
    let at_the_end = timeout(Duration::from_secs(1), talk).await;
    assert_eq!(at_the_end.unwrap().unwrap(), 0);
}
