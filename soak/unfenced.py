"""The same app, in workers whose settle ignores the claim's token. The audit must catch them."""

from sqlalchemy import Update

from motir.repository import settling
from soak.app import app

__all__ = ["app"]


class _UpdateWithoutFence(Update):
    inherit_cache = True

    def where(self, *conditions):
        return super().where(*(condition for condition in conditions if "token" not in str(condition)))


settling.update = _UpdateWithoutFence
