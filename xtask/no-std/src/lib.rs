//! Fails to build, with a duplicate panic handler, if `history-core` links `std`.
#![no_std]

extern crate history_core;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
