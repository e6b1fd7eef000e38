"""What scikit-learn asks of an estimator, without importing it."""

import inspect
from typing import Any, Self

from liftwood.errors import LiftwoodError, quoted


class Estimator:
    """A subclass stores each argument of its constructor under the argument's own name."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: part.default for name, part in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        known = self._defaults()
        if unknown := [name for name in params if name not in known]:
            raise LiftwoodError(
                f"{type(self).__name__} has no argument {quoted(unknown)}. "
                f"It takes {', '.join(known)}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        params = self.get_params().items()
        changed = (f"{name}={value!r}" for name, value in params if value != defaults[name])
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        target = TargetTags(required=True, multi_output=True)
        return Tags(estimator_type=None, target_tags=target, input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            for name in ("treatment", "sample_weight", "propensity", "cluster", "control", "goal"):
                method.add_request(param=name, alias=True)
        return request
