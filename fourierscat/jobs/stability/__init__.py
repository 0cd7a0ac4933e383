"""How far features move when their signals change, against the distance between classes."""
