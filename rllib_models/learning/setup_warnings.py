"""What to tell a user before a run trains: settings that are accepted, but do not do what they probably meant."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from commgscan.errors import UsageError, warn
from rllib_models.config.ignored import ignored, why_ignored
from rllib_models.config.labels import is_resolved
from rllib_models.config.resolve import resolve_layers
from rllib_models.config.settings import Settings
from rllib_models.storage.borrowed import seen_share, seen_text


def warnings_of(settings: Settings, given: Collection[str] | None = None) -> Iterator[str]:
    """All that a user should be told. With no `given` names, those stand for them that differ from their defaults."""
    if warning := settings.channel_warning():
        yield warning
    if share := seen_share(settings):
        yield f"The run's zero-shot success will be marked. {seen_text(share)}"
    if given is None or is_resolved(dict.fromkeys(given)):
        given = _changed(settings, ignored(settings))
    for name in given:
        if reason := why_ignored(settings, name):
            yield f"{name} has no effect. {reason}"
    first, last = settings.reset_period * settings.batch_episodes, settings.reset_share * settings.anneal_episodes
    if settings.reset != "none" and first >= (last := min(last, settings.episodes)):
        yield (
            f"reset = {settings.reset!r} never happens: the first would come after {first:,} episodes, and resets end "
            f"at {last:,.0f}. Lower reset_period or batch_episodes, or raise reset_share or episodes."
        )


def warn_of(settings: Settings, given: Collection[str] | None = None) -> None:
    """Issue `warnings_of`."""
    for text in warnings_of(settings, given):
        warn(text)


def _changed(settings: Settings, names: Collection[str]) -> list[str]:
    with suppress(UsageError):
        usual = resolve_layers({name: value for name, value in settings.flat().items() if name not in names})
        changed = (settings.short_name(name) for name in settings.differences(usual) if name in names)
        return [name for name in changed if settings.value(name) != usual.value(name)]
    return []
