from typing import Any

__version__: str

# Integers
def bigint_multiply(a: Any, b: Any, out: Any) -> Any: ...
def bigint_describe(a_limbs: int, b_limbs: int, /) -> str: ...
def bigint_workspace_bytes(a_limbs: int, b_limbs: int, /) -> int: ...

# Convolution
def check_conv_settings(settings: tuple[Any, ...], /) -> None: ...

class Conv2d:
    def __init__(self, w: Any, bias: Any, settings: tuple[Any, ...]) -> None: ...
    @property
    def nbytes(self) -> int: ...
    def _run(
        self, x: Any, residual: Any = None, out: Any = None, channels_last: bool | None = None
    ) -> Any: ...
    def _parameters(self, as_tensors: bool) -> tuple[Any, Any]: ...

def conv2d(
    x: Any,
    w: Any,
    bias: Any,
    settings: tuple[Any, ...],
    residual: Any = None,
    out: Any = None,
    channels_last: bool | None = None,
) -> Any: ...

# Run time
def cpu_info() -> dict[str, Any]: ...
def get_num_threads() -> int: ...
def set_num_threads(threads: int) -> None: ...
def set_max_isa(name: str) -> None: ...
def release_scratch() -> None: ...
def measure_peak(dtype: str, /) -> float: ...
def measure_read_bandwidth(size: int, /) -> float: ...

# Matmul
class PackedMatrix:
    def __init__(self, b: Any) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def nbytes(self) -> int: ...
    def _unpack(self, as_tensor: bool) -> Any: ...

def matmul(
    a: Any,
    b: Any,
    bias: Any = None,
    out: Any = None,
    out_dtype: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    activation: str | None = None,
) -> Any: ...

# FFT
def fft(
    x: Any,
    out: Any,
    kind: int,
    inverse: bool,
    lengths: tuple[int, ...],
    axes: tuple[int, ...],
    norm: str | None,
    workers: int,
    type: int,
    orthogonalize: bool | None,
) -> Any: ...
def fft_convolve(in1: Any, in2: Any, out: Any, mode: str, axes: tuple[int, ...]) -> Any: ...
def next_fast_fft_length(length: int, real: bool, /) -> int: ...
def clear_fft_cache() -> None: ...
def fft_cache_info() -> dict[str, int]: ...

# Attention
def attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    seed: int,
    query_starts: list[int] | None,
    key_starts: list[int] | None,
    settings: tuple[Any, ...],
    wants_lse: bool,
    wants_statistics: bool,
) -> tuple[Any, Any, Any]: ...
def attention_backward(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    seed: int,
    query_starts: list[int] | None,
    key_starts: list[int] | None,
    settings: tuple[Any, ...],
    upstream: tuple[Any, ...],
    targets: tuple[Any, ...],
) -> None: ...
def explain_attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    seed: int,
    query_starts: list[int] | None,
    key_starts: list[int] | None,
    settings: tuple[Any, ...],
    trains: bool,
) -> str: ...
def systolic_matmul(
    a: Any, b: Any, rows: int, cols: int
) -> tuple[Any, int, int, float, int, int, int]: ...
def npu_matvec(
    a: Any, x: Any, device: str, cores: int, tile_m: int, tile_k: int
) -> tuple[Any, float, tuple[int, int]]: ...
