"""What a benchmark says of its data, such as that they are public, holds only for the instances that it was said of."""

import hashlib
from dataclasses import replace

from minimed.types import Benchmark, Origin, Selection


def add_checksum(benchmark: Benchmark) -> Benchmark:
    return replace(benchmark, about=replace(benchmark.about, seal=_compute_checksum(benchmark)))


def has_valid_checksum(benchmark: Benchmark) -> bool:
    return bool(benchmark.about.seal) and benchmark.about.seal == _compute_checksum(benchmark)


def forget_origin(benchmark: Benchmark) -> Benchmark:
    """Private, with only its procedure, its columns and its place in a group kept."""
    about = benchmark.about
    unknown = vars(Origin(group=about.group, part=about.part)) | vars(Selection(by=about.by, cluster=about.cluster))
    return replace(benchmark, about=replace(about, **unknown), dropped={}, recipe=None)


def _compute_checksum(benchmark: Benchmark) -> str:
    hashed = hashlib.sha256()
    for instance in benchmark.instances:
        for text in (instance.id, instance.prompt, instance.reference, str(instance.span)):
            hashed.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))
    return hashed.hexdigest()[:16]
