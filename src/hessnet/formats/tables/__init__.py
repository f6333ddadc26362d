"""Tables as people save them: one reader for every command and for the explorer."""

from hessnet.formats.tables.blocks import CellBlock as CellBlock
from hessnet.formats.tables.options import Options as Options
from hessnet.formats.tables.options import TableError as TableError
from hessnet.formats.tables.table import Table as Table
from hessnet.formats.tables.table import read_table as read_table
