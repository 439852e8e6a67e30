"""What a run's components add to the values that it was given: defaults under them, and checked options."""

from typing import Any

from rllib_models.config.assembly import Assembly
from rllib_models.config.components import ROLES, TERMS, UNDECLARED
from rllib_models.config.components.options import parameters_of, saved_options
from rllib_models.config.components.terms import FLAT_TERMS, KEYS, term_of


def with_components(settings: Assembly, values: dict[str, Any]) -> dict[str, Any]:
    """`values`, from which `settings` were built, in their final form. An option that is a setting becomes that."""
    flat: dict[str, Any] = {}

    def own_options(role: str, use: str, given: dict[str, Any], table: str) -> dict[str, Any]:
        component, declared = settings.component(role, use), settings.declared(role, use)
        names = set(declared.reads or ()) - parameters_of(component).keys()
        flat.update({name: value for name, value in given.items() if name in names})
        return saved_options(component, {name: value for name, value in given.items() if name not in names}, table)

    tables: dict[str, Any] = {kind: {} for kind in TERMS}
    for role in ROLES:
        table = f"{role}_options"
        as_released = not settings.plugin_declarations and settings.declared(role) is UNDECLARED
        if getattr(settings, table) or not as_released:
            tables[table] = own_options(role, getattr(settings, role), getattr(settings, table), table)
    for kind in TERMS:
        for name, entry in getattr(settings, kind).items():
            stands_for = {} if "use" in entry else FLAT_TERMS[kind][name]
            flat |= {stands_for[key]: value for key, value in entry.items() if key in stands_for}
            term = term_of(kind, {"use": name} | entry)
            kept = {key: entry[key] for key in KEYS[kind] if key in entry and key not in stands_for}
            if kept := kept | own_options(kind, term.use, term.options, f"{kind}.{name}"):
                tables[kind][name] = kept
    defaults = {
        name: default(settings) if callable(default) else default
        for part in settings.parts()
        for name, default in part.declared.defaults.items()
    }
    return defaults | values | tables | flat
