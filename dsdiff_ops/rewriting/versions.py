"""New versions of texts, from the cache or from the model."""

import logging
from collections.abc import Sequence

from dsdiff_ops.products.text.judge import Judge
from dsdiff_ops.store.folder import Folder, digest_of

log = logging.getLogger(__name__)


def new_versions(judge: Judge, home: Folder, texts: Sequence[str], instruction: str) -> dict[str, str]:
    """Each text's new version, where the model gave one. Each is cached as it arrives, so a second run resumes."""
    cache, versions = judge.cache(home, "rewritten", instruction), {}
    for text in texts:
        if record := cache.read_record(f"{digest_of(text)}.json"):
            versions[text] = record["text"]
    wanted = [text for text in texts if text not in versions]
    log.info("Rewriting %d texts; %d more are in the cache", len(wanted), len(versions))
    for done, (place, version) in enumerate(judge.language_model().rewrite(wanted, instruction) if wanted else (), 1):
        if version:
            versions[wanted[place]] = version
            cache.write_record(f"{digest_of(wanted[place])}.json", {"text": version})
        if done % max(len(wanted) // 10, 10) == 0:
            log.info("%d of %d", done, len(wanted))
    return versions
