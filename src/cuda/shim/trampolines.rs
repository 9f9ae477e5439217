//! The exports. Each one puts its name in a scratch register and jumps to code that saves the
//! argument registers, since only ptxray knows a function's parameters.

use core::arch::global_asm;

#[cfg(target_arch = "x86_64")]
global_asm!(
    ".text",
    ".Lsave_arguments:",
    ".cfi_startproc",
    "sub rsp, 56",
    ".cfi_def_cfa_offset 64",
    "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
    "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
    "mov rdi, r11; mov rsi, rsp; lea rdx, [rsp + 64]",
    "call ptxray_forward@PLT",
    "add rsp, 56",
    ".cfi_def_cfa_offset 8",
    "ret",
    ".cfi_endproc",
    concat!(".irp name,", env!("EXPORTS")),
    r".globl \name; .type \name, @function",
    r"\name: lea r11, [rip + 2f]; jmp .Lsave_arguments",
    concat!(r#"2: .asciz "\name\()@"#, env!("SONAME"), "\""),
    ".endr",
);

#[cfg(target_arch = "aarch64")]
global_asm!(
    ".text",
    ".balign 4",
    ".Lsave_arguments:",
    ".cfi_startproc",
    "stp x29, x30, [sp, -96]!",
    ".cfi_def_cfa_offset 96; .cfi_offset x29, -96; .cfi_offset x30, -88",
    "stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]; stp x4, x5, [sp, 48]; stp x6, x7, [sp, 64]",
    "str x8, [sp, 80]",
    "mov x0, x9; add x1, sp, 16; add x2, sp, 96",
    "bl ptxray_forward",
    "ldp x29, x30, [sp], 96",
    ".cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
    "ret",
    ".cfi_endproc",
    concat!(".irp name,", env!("EXPORTS")),
    r".globl \name; .type \name, @function",
    r"\name: adr x9, 2f; b .Lsave_arguments",
    concat!(r#"2: .asciz "\name\()@"#, env!("SONAME"), "\""),
    ".balign 4",
    ".endr",
);
