// A ROWS x COLS output-stationary array with AXI-Stream ports.
//
// An input beat holds one column of A's tile in its low ROWS lanes and one row of B's tile above
// them, and TLAST ends the tile. An output beat is one row of int32 sums, and TLAST marks the tile's
// last row. Lane 0 is the least significant.
module systolic_array #(
    parameter ROWS = 16,
    parameter COLS = 16,
    parameter WIDTH = 8  // Of the signed operands: 8, 16 or 32.
) (
    input wire aclk,
    input wire aresetn,  // Synchronous.

    input  wire [(ROWS+COLS)*WIDTH-1:0] s_axis_tdata,
    input  wire                         s_axis_tlast,
    input  wire                         s_axis_tvalid,
    output wire                         s_axis_tready,

    output wire [COLS*32-1:0] m_axis_tdata,
    output wire               m_axis_tlast,
    output wire               m_axis_tvalid,
    input  wire               m_axis_tready,

    output wire last_multiply  // High in the cycle of a tile's last multiply.
);
  localparam GAP_BITS = $clog2(ROWS + 1);
  localparam [31:0] GAP = ROWS - 1;

  wire clear = !aresetn;

  // A row that the receiver did not take waits in `held`, and everything else waits with it. So
  // m_axis_tready reaches a few registers, and not the whole grid.
  reg holding;
  reg [COLS*32:0] held;
  wire advance = !holding;

  // A column hands out one sum in a cycle, so tiles must end at least ROWS cycles apart.
  reg [GAP_BITS-1:0] gap;
  assign s_axis_tready = advance && !(s_axis_tlast && gap != 0);
  wire accept = s_axis_tvalid && s_axis_tready;
  wire tile_ends = accept && s_axis_tlast;

  always @(posedge aclk) begin
    if (clear) gap <= 0;
    else if (tile_ends) gap <= GAP[GAP_BITS-1:0];
    else if (advance && gap != 0) gap <= gap - 1'b1;
  end

  // A cycle without a beat feeds zeros, which leave the sums alone.
  wire [(ROWS+COLS)*WIDTH-1:0] operands = accept ? s_axis_tdata : 0;

  // What enters each cell from the left and from above.
  wire [WIDTH-1:0] a[0:ROWS-1][0:COLS];
  wire [WIDTH-1:0] b[0:ROWS][0:COLS-1];
  wire last[0:ROWS-1][0:COLS];

  wire [COLS*32-1:0] row;
  wire [ROWS-1:0] row_done;

  genvar r, c;
  generate
    // Row r and column c start r and c cycles late, so that operands of the same k meet.
    assign {last[0][0], a[0][0]} = {tile_ends, operands[0+:WIDTH]};
    assign b[0][0] = operands[ROWS*WIDTH+:WIDTH];
    for (r = 1; r < ROWS; r = r + 1) begin : skew_a
      systolic_delay #(.WIDTH(WIDTH + 1), .DEPTH(r)) delay (
          .clk(aclk), .clear(clear), .advance(advance),
          .in({tile_ends, operands[r*WIDTH+:WIDTH]}), .out({last[r][0], a[r][0]}));
    end
    for (c = 1; c < COLS; c = c + 1) begin : skew_b
      systolic_delay #(.WIDTH(WIDTH), .DEPTH(c)) delay (
          .clk(aclk), .clear(clear), .advance(advance),
          .in(operands[(ROWS+c)*WIDTH+:WIDTH]), .out(b[0][c]));
    end

    for (c = 0; c < COLS; c = c + 1) begin : column
      wire [ROWS*32-1:0] offered;
      for (r = 0; r < ROWS; r = r + 1) begin : place
        wire [31:0] sum;
        systolic_cell #(.WIDTH(WIDTH)) mac (
            .clk(aclk), .clear(clear), .advance(advance),
            .a_in(a[r][c]), .b_in(b[r][c]), .last_in(last[r][c]),
            .a_out(a[r][c+1]), .b_out(b[r+1][c]), .done(last[r][c+1]), .sum(sum));
        assign offered[r*32+:32] = last[r][c+1] ? sum : 0;
      end

      // At most one cell of the column is done. Its sum waits for the rest of its row.
      reg [31:0] finished;
      integer i;
      always @* begin
        finished = 0;
        for (i = 0; i < ROWS; i = i + 1) finished = finished | offered[i*32+:32];
      end
      systolic_delay #(.WIDTH(32), .DEPTH(COLS - c)) align (
          .clk(aclk), .clear(1'b0), .advance(advance), .in(finished), .out(row[c*32+:32]));
    end

    for (r = 0; r < ROWS; r = r + 1) begin : right_edge
      assign row_done[r] = last[r][COLS];
    end
  endgenerate

  wire row_valid, row_last;
  systolic_delay #(.WIDTH(2), .DEPTH(1)) align_flags (
      .clk(aclk), .clear(clear), .advance(advance),
      .in({|row_done, row_done[ROWS-1]}), .out({row_valid, row_last}));

  assign m_axis_tvalid = holding || row_valid;
  assign {m_axis_tlast, m_axis_tdata} = holding ? held : {row_last, row};
  assign last_multiply = advance && last[ROWS-1][COLS-1];

  always @(posedge aclk) begin
    holding <= !clear && m_axis_tvalid && !m_axis_tready;
    if (advance) held <= {row_last, row};
  end
endmodule
