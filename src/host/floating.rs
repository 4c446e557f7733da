//! The floating-point environment: rounding, traps and exception flags.

pub use arch::FloatEnvironment;

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::asm;

    /// The control and status registers. They are read directly, since `fegetenv` costs as much as
    /// ten switches to a puppet.
    #[derive(Clone, Copy, PartialEq)]
    pub struct FloatEnvironment {
        sse: u32,
        x87_control: u16,
        x87_flags: u16,
    }

    const X87_FLAGS: u16 = 0xff;

    impl FloatEnvironment {
        pub const INITIAL: Self = Self { sse: 0x1f80, x87_control: 0x037f, x87_flags: 0 };

        /// Makes this the thread's environment, and returns the previous one.
        #[inline(always)]
        pub fn install(self) -> Self {
            let mut sse = 0_u32;
            let mut x87_control = 0_u16;
            let status: u16;
            // SAFETY: the instructions only store the registers, into variables of the right sizes.
            unsafe {
                asm!("stmxcsr [{}]", "fnstcw [{}]", "fnstsw ax",
                    in(reg) &mut sse, in(reg) &mut x87_control, out("ax") status, options(nostack));
            }
            let before = Self { sse, x87_control, x87_flags: status & X87_FLAGS };
            if self.sse != before.sse {
                // SAFETY: the register has held this value before, so it has no reserved bit set.
                // Until the environment that Rust expects is back, Rust code only switches stacks.
                unsafe { asm!("ldmxcsr [{}]", in(reg) &self.sse, options(nostack)) };
            }
            if (self.x87_control, self.x87_flags) != (before.x87_control, before.x87_flags) {
                self.install_x87();
            }
            before
        }

        pub fn to_bits(self) -> u128 {
            u128::from(self.sse) | u128::from(self.x87_control) << 32
        }

        /// Makes an environment from [`Self::to_bits`], with no x87 flag raised.
        pub fn from_bits(bits: u128) -> Self {
            Self { sse: bits as u32, x87_control: (bits >> 32) as u16, x87_flags: 0 }
        }

        #[cold]
        fn install_x87(self) {
            let mut image = [0_u16; 14];
            // SAFETY: `image` has the 28 bytes that the x87 environment takes.
            unsafe { asm!("fnstenv [{}]", in(reg) &mut image, options(nostack)) };
            image[0] = self.x87_control;
            image[2] = image[2] & !X87_FLAGS | self.x87_flags;
            // SAFETY: `image` was just stored, and has a control word and flags that the unit has
            // held.
            unsafe { asm!("fldenv [{}]", in(reg) &image, options(nostack)) };
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    #[derive(Clone, Copy)]
    pub struct FloatEnvironment {
        control: u64,
        status: u64,
    }

    impl FloatEnvironment {
        pub const INITIAL: Self = Self { control: 0, status: 0 };

        /// Makes this the thread's environment, and returns the previous one.
        #[inline(always)]
        pub fn install(self) -> Self {
            let (control, status);
            // SAFETY: the registers have held these values before, so they have no reserved bit
            // set.
            unsafe {
                asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, {}", "msr fpsr, {}",
                    out(reg) control, out(reg) status, in(reg) self.control, in(reg) self.status,
                    options(nomem, nostack));
            }
            Self { control, status }
        }

        pub fn to_bits(self) -> u128 {
            self.control.into()
        }

        /// Makes an environment from [`Self::to_bits`], with no flag raised.
        pub fn from_bits(bits: u128) -> Self {
            Self { control: bits as u64, status: 0 }
        }
    }
}

impl FloatEnvironment {
    pub fn current() -> Self {
        let current = Self::INITIAL.install();
        current.install();
        current
    }
}
