"""A small web shop: its requests as trees of calls, and the problems that are planted in it."""

from collections.abc import Mapping
from typing import NamedTuple


class Step(NamedTuple):
    service: str
    name: str
    own_ms: float
    calls: tuple["Step", ...] = ()  # One after another. One to another service gets a client span too.
    attributes: Mapping[str, str] = {}


class Problems(NamedTuple):
    """Steps are named by service and span name."""

    slow: tuple[str, str] | None = None  # From a release of its service on.
    failing: tuple[str, str] | None = None  # From the same time on, on one host.
    repeated: tuple[str, str] | None = None  # Always: once for each item, in place of once for all.


def _sql(service: str, name: str, own_ms: float, statement: str) -> Step:
    return Step(service, name, own_ms, attributes={"db.system.name": "postgresql", "db.query.text": statement})


def _redis(service: str, name: str) -> Step:
    return Step(service, name, 1.2, attributes={"db.system.name": "redis"})


def _outside(service: str, name: str, own_ms: float, host: str) -> Step:
    return Step(service, name, own_ms, attributes={"server.address": host})


_CART = Step("cart", "GetCart", 2, (_redis("cart", "HGETALL cart"),))
_PRODUCTS = (
    _sql("catalog", "SELECT products", 7, "SELECT * FROM products WHERE category = $1 LIMIT 30"),
    _sql("catalog", "SELECT prices", 4, "SELECT amount FROM prices WHERE product_id = $1"),
)
_STOCK = (
    _sql("inventory", "SELECT stock", 6, "SELECT units FROM stock WHERE sku = ANY($1) FOR UPDATE"),
    _sql("inventory", "UPDATE stock", 5, "UPDATE stock SET units = units - $2 WHERE sku = $1"),
)
_ORDER = (
    _CART,
    Step("inventory", "ReserveItems", 4, _STOCK),
    Step("shipping", "GetQuote", 5, (_outside("shipping", "POST /rates", 28, "carrier.example"),)),
    Step("payment", "Charge", 6, (_outside("payment", "POST /authorize", 55, "cards.example"),)),
    _sql("checkout", "INSERT orders", 6, "INSERT INTO orders (customer_id, total) VALUES ($1, $2)"),
)
_BROWSING = (
    Step("catalog", "ListProducts", 5, _PRODUCTS),
    Step("recommendations", "Recommend", 14, (_redis("recommendations", "GET viewed"),)),
)

# Each with its share of the traffic.
REQUESTS = (
    (Step("frontend", "GET /products", 6, _BROWSING), 0.35),
    (Step("frontend", "GET /cart", 4, (_CART,)), 0.25),
    (Step("frontend", "POST /checkout", 5, (Step("checkout", "PlaceOrder", 7, _ORDER),)), 0.4),
)

PLANTED = Problems(
    slow=("inventory", "SELECT stock"),
    failing=("payment", "POST /authorize"),
    repeated=("catalog", "SELECT prices"),
)
