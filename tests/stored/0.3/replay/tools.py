SYSTEM = "You help the customers of a small shop."


def find_order(order: str) -> str:
    """Where an order is."""
    return f"{order} arrives in 3 days"


# The two tools are apart, so that branches can change one each.


def opening_hours(day: str) -> str:
    """When the shop is open."""
    return f"{day} from 9 to 5"
