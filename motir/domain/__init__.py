"""Pure decisions and values: nothing here touches a database."""
