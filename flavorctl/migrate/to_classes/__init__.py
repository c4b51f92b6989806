"""Turn the aggregates that flavors select by metadata into node classes.

pins.py          the extra specs by which flavors select aggregates, and why some must stay
host_sets.py     which sets of hosts become classes
new_classes.py   each new class's name and aggregate, and its entry in the files
expand.py        the stage that adds the classes and each flavor's `node_class`
class_fields.py  where in the files a flavor's `node_class` goes
contract.py      the stage that removes the pins
old_metadata.py  the metadata that goes with them, and the metadata that must stay
leftovers.py     the mappings, profiles and aggregates that are empty afterwards
trial.py         the flavors that a stage leaves out because it would change their hosts
"""
