# A stack with each kind of child that the emulator serves.
Resources:
  Inbox: {Type: AWS::SQS::Queue}
  Outbox: {Type: AWS::SQS::Queue}
  InboxPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Inbox]
      PolicyDocument: &policy
        Version: "2012-10-17"
        Statement: [{Sid: Send, Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: "*", Resource: "*"}]
  News: {Type: AWS::SNS::Topic}
  Alarms: {Type: AWS::SNS::Topic}
  NewsPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties: {Topics: [!Ref News], PolicyDocument: *policy}
  Zone:
    Type: AWS::Route53::HostedZone
    Properties: {Name: example.com}
  Www:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneId: !Ref Zone, Name: www.example.com, Type: A, TTL: "60", ResourceRecords: [192.0.2.1]}
  Network:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/16}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Table:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Network}
  Office:
    Type: AWS::EC2::Route
    Properties: {RouteTableId: !Ref Table, DestinationCidrBlock: 192.0.2.0/24, GatewayId: !Ref Gateway}
  Sorter:
    Type: AWS::Lambda::Function
    Properties: {Runtime: python3.12, Handler: index.run, Role: "arn:aws:iam::000000000000:role/a", Code: {ZipFile: pass}}
  Invoke:
    Type: AWS::Lambda::Permission
    Properties: {FunctionName: !Ref Sorter, Action: lambda:InvokeFunction, Principal: events.amazonaws.com}
