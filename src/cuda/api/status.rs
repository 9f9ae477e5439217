//! The error codes that calls return. The two APIs use the same numbers.

use std::io;

use crate::cuda::gpu::Failure;

pub type Result<T = ()> = std::result::Result<T, Status>;

/// Named as in `cudaError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Status {
    InvalidValue = 1,
    MemoryAllocation = 2,
    InitializationError = 3,
    InvalidConfiguration = 9,
    InvalidPitchValue = 12,
    InvalidSymbol = 13,
    InvalidChannelDescriptor = 20,
    InvalidMemcpyDirection = 21,
    InvalidFilterSetting = 26,
    InvalidNormSetting = 27,
    MissingConfiguration = 52,
    InvalidDeviceFunction = 98,
    InvalidDevice = 101,
    InvalidKernelImage = 200,
    DeviceUninitialized = 201,
    NoKernelImageForDevice = 209,
    UnsupportedLimit = 215,
    PeerAccessUnsupported = 217,
    InvalidPtx = 218,
    FileNotFound = 301,
    InvalidResourceHandle = 400,
    IllegalState = 401,
    SymbolNotFound = 500,
    NotReady = 600,
    LaunchOutOfResources = 701,
    LaunchTimeout = 702,
    PeerAccessNotEnabled = 705,
    ContextIsDestroyed = 709,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotPermitted = 800,
    NotSupported = 801,
    StreamCaptureUnsupported = 900,
    StreamCaptureInvalidated = 901,
    StreamCaptureMerge = 902,
    StreamCaptureUnmatched = 903,
    StreamCaptureUnjoined = 904,
    StreamCaptureIsolation = 905,
    StreamCaptureImplicit = 906,
    CapturedEvent = 907,
    StreamCaptureWrongThread = 908,
    GraphExecUpdateFailure = 910,
    InvalidClusterSize = 912,
    Unknown = 999,
}

/// Fails with the commonest code.
pub fn require(holds: bool) -> Result {
    Status::InvalidValue.unless(holds)
}

impl Status {
    pub(super) fn unless(self, holds: bool) -> Result {
        if holds { Ok(()) } else { Err(self) }
    }

    /// The driver lacks the codes of the runtime's own checks.
    pub(super) fn of_driver(self) -> Self {
        match self {
            Self::InvalidDeviceFunction => Self::InvalidResourceHandle,
            _ if (9..100).contains(&(self as u32)) => Self::InvalidValue,
            _ => self,
        }
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::InvalidValue | Failure::InvalidShape => Self::InvalidValue,
            Failure::InvalidHandle => Self::InvalidResourceHandle,
            Failure::OutOfMemory => Self::MemoryAllocation,
            Failure::NotFound => Self::SymbolNotFound,
            Failure::InvalidPtx => Self::InvalidPtx,
            Failure::NoPtx => Self::NoKernelImageForDevice,
            Failure::InvalidCluster => Self::InvalidClusterSize,
            Failure::CooperativeTooLarge => Self::CooperativeLaunchTooLarge,
            Failure::AlreadyRegistered => Self::HostMemoryAlreadyRegistered,
            Failure::NotRegistered => Self::HostMemoryNotRegistered,
            Failure::NotReady => Self::NotReady,
            Failure::Assertion => Self::Assert,
            Failure::Trap | Failure::CannotRun => Self::LaunchFailure,
            Failure::Deadlock => Self::LaunchTimeout,
        }
    }
}

/// The program passed a wild pointer, or has ended.
impl From<io::Error> for Status {
    fn from(_: io::Error) -> Self {
        Self::InvalidValue
    }
}
