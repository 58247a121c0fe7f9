Completion=complete=examine=None
